"""A checkpoint of other code or other data is refused, and one of the same is not."""

import shutil
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import pytest
import torch

from seq_fixtures import assert_same_result, echo_data, small
from seq_models import ModelError, Run, Stage, train
from seq_models._files.tensor_files import read_tensors, write_tensors

DATA = echo_data(24, longest=12, queries=3)
STAGES = [Stage(DATA, DATA, max_epochs=6)]
HELPER = """
FLOOR = 0.0
def squash(x):
    return x.clamp(min=FLOOR)
"""
MODEL = """
import torch, stale_helper
from torch import nn
SIGNS, x, gain = [1], 5, 6
class Net(nn.Module):
    def __init__(self, gain=1.0):
        super().__init__()
        self.gain, self.device, self.log = gain, "cpu", []
        self.layers = nn.Sequential(nn.Embedding(7, 8), nn.Dropout(0.1), nn.Linear(8, 8))
        self.head = nn.Linear(8, 4)
    def forward(self, tokens):
        self.log.append(len(tokens))
        x = stale_helper.squash(self.layers(tokens))
        return SIGNS[0] * self.gain * self.head(x + x.cumsum(1) / 9)
def make(seed):
    return Net()
"""


@pytest.fixture
def trained(monkeypatch, tmp_path):
    def call(old="", new=""):
        assert old in HELPER + MODEL
        for name, source in (("stale_helper", HELPER), ("stale_model", MODEL)):
            monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
            exec(source.replace(old, new), vars(module))
        return train(module.make, STAGES, [Run(learning_rate=0.05, checkpoint=tmp_path)])[0]

    return call


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("x + x.cumsum", "x + x.detach().cumsum", "code of Net.forward"),
        ("/ 9", "/ 9.01", "code of Net.forward"),
        ("x.clamp(min=FLOOR)", "x.clamp(min=FLOOR, max=99)", "code of squash"),
        ("min=FLOOR", "max=FLOOR", "code of squash"),
        ("FLOOR = 0.0", "FLOOR = -0.01", "FLOOR in squash"),
        ("return Net()", "return Net(1.01)", "value of gain"),
        ("return Net()", "return [Net(), Net()][1]", "first weights"),
        ("return Net()", "net = Net(); net.layers[1].p = 0.2; return net", r"layers\.1\.p"),
        ("return Net()", "net = Net(); net.layers.append(nn.Tanh()); return net", "list of layers"),
        ("[1]", "[-1]", "validation loss"),
    ],
)
def test_an_edit_is_named_and_the_folder_is_left_whole(trained, tmp_path, old, new, named):
    trained()
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(ModelError, match=named):
        trained(old, new)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_comments_docstrings_layout_and_unused_code_cost_nothing(trained):
    first = trained()
    for old, new in [
        ("tokens):\n", 'tokens):\n        """Logits."""\n        # A comment.\n\n'),
        ("(x + x.cumsum(1) / 9)", "(\n x + x.cumsum(1) / 9,\n)"),
        ("5, 6", "7, 8"),  # globals that share only their names with the model's own
        ("def make", "def unused(): return 3\ndef make"),
        ("return Net()", "net = Net(); net.device = 'cuda:1'; return net"),
    ]:
        assert_same_result(trained(old, new), first)


def test_a_checkpoint_that_recorded_no_code_is_refused_by_its_scores(trained, tmp_path):
    first, file = trained(), tmp_path / "state.safetensors"
    tensors, record = read_tensors(file, "training state")
    del record["traits"]
    write_tensors(file, "training state", tensors, record)
    assert_same_result(trained(), first)
    with pytest.raises(ModelError, match="validation loss"):
        trained("x + x.cumsum", "-x + x.cumsum")


def test_a_model_that_was_trained_in_place_goes_on(tmp_path):
    def progress(now):
        if now.steps_done == 3:
            raise KeyboardInterrupt

    model = small("rnn")
    call = partial(train, lambda seed: model, STAGES, [Run(checkpoint=tmp_path)])
    with pytest.raises(KeyboardInterrupt):
        call(progress=progress)
    assert_same_result(*call(), *train(partial(small, "rnn"), STAGES))


def test_fresh_data_that_differs_in_a_late_epoch_is_refused(tmp_path):
    def call(odd_epoch):
        stage = Stage(lambda n: echo_data(24, n + 99 * (n == odd_epoch)), DATA, max_epochs=6)
        return train(partial(small, "rnn"), [stage], [Run(checkpoint=tmp_path)])[0]

    assert_same_result(call(6), call(7))  # neither epoch is reached
    with pytest.raises(ModelError, match=r"later epochs of stages\[0\]"):
        call(4)


class Gated(torch.nn.Sequential):
    def no_weight_decay(self):
        return {"1.bias"}


def gated(seed):
    return Gated(torch.nn.Embedding(7, 4), torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))


def test_named_parameters_are_spared_weight_decay_as_in_torchs_adamw():
    run, seen = Run(learning_rate=0.05, weight_decay=2, clip_norm=None), []
    (result,) = train(lambda seed: seen.append(gated(0)) or seen[0], STAGES, [run], snapshots=7)
    plain = result.snapshots[0]
    others = [p for p in plain.parameters() if p is not plain[1].bias]
    groups = [{"params": others}, {"params": [plain[1].bias], "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, 0.05, weight_decay=2)
    for _ in range(6):
        logits = plain(torch.from_numpy(DATA.tokens))[torch.arange(24)[:, None], DATA.positions]
        targets = torch.from_numpy(DATA.targets)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.mT, targets, ignore_index=-1).backward()
        optimizer.step()
    torch.testing.assert_close(result.snapshots[6].state_dict(), plain.state_dict())


def test_a_released_mamba_checkpoint_goes_on_decaying_every_parameter(tmp_path):
    """The sample was stopped in the third epoch of this call, and `finished` is its own end."""
    sample = Path(__file__).parent / "samples" / "mamba2-run-v1"
    make = partial(small, "mamba2", width=4, layers=1, heads=1, head_size=4, mlp_width=4)
    run = partial(Run, learning_rate=0.05, weight_decay=2)
    folder = shutil.copytree(sample, tmp_path / "run")
    with pytest.raises(ModelError, match="decay_all is True, not False"):
        train(make, STAGES, [run(checkpoint=folder, decay_all=False)])
    (resumed,) = train(make, STAGES, [run(checkpoint=folder)])
    expected, _ = read_tensors(sample / "finished.safetensors", "model")
    torch.testing.assert_close(resumed.model.state_dict(), expected, rtol=1e-3, atol=1e-4)
    assert_same_result(*train(make, STAGES, [run(checkpoint=folder)]), resumed)
