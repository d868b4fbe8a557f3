"""Pretrained models in context: a tiny local one, against one plain call for each position."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from dfa_experiments import ExperimentError, Run
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._studies.pretrained import _pretrained_model as pretrained_model
from experiments_command import experiments, metric

STUDY = find_study("icl-pretrained")
SHORT = {"prompts": 3, "task.demo_steps": 5, "task.query_steps": 4}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A space merges with a letter or ?, and never with a digit. Two new lines merge too."""
    merges = [("Ġ", letter) for letter in "ABCDEabcde?"] + [("Ċ", "Ċ"), ("A", "A")]
    tokens = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    path = tmp_path_factory.mktemp("tiny")
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")
    wrapped.save_pretrained(path)
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 200, "vocab_size": len(tokens)}
    torch.manual_seed(0)
    config = transformers.GPT2Config(**sizes, initializer_range=0.5, bos_token_id=0, eos_token_id=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(path)
    return path


def settings_of(folder, values=()):
    return resolve(STUDY.settings, {"model": f"hf:{folder}"} | SHORT | dict(values))


def by_whole_texts(settings, test, row):
    """Each symbol's probability, as that of the whole text that ends in it."""
    model = pretrained_model.load(settings.name, "cpu", "float32")
    tokenizer, form = pretrained_model.tokenizer_and_config(settings.name)[0], settings._format()
    pieces = form.pieces(test.token_names, 5)
    for position in test.positions[row][test.positions[row] >= 0]:
        text = form.instruction + "".join(pieces[t] for t in test.tokens[row, : position + 1])
        texts = [tokenizer.bos_token + text + piece for piece in pieces[:5]]
        ids = torch.tensor(tokenizer(texts, add_special_tokens=False)["input_ids"])
        with torch.no_grad():
            scores = model(ids).logits.log_softmax(-1)[:, :-1].gather(2, ids[:, 1:, None])
        yield scores.double().sum(dim=(1, 2)).softmax(0).numpy()


@pytest.mark.parametrize(
    "values",
    [
        {"task.hidden": 0.5},
        {"format": "digits", "format.instruction": ""},
        {"format": "arrows", "task": "2S2A+3S3A", "format.separator": " |\\n"},
    ],
)
def test_a_symbol_is_scored_as_the_text_that_the_model_would_write(folder, values):
    settings = settings_of(folder, values)
    task = settings.tested()
    model = pretrained_model.load(settings.name, "cpu", "float32")
    found = pretrained_model.answer(model, settings.tokens(task), lambda *_: None).probabilities
    plain = [p for row in range(3) for p in by_whole_texts(settings, task.tests[""], row)]
    np.testing.assert_allclose(found, plain, atol=2e-4)


def test_the_shared_prefix_is_computed_once_and_each_prompt_in_one_pass(folder, monkeypatch):
    monkeypatch.setitem(pretrained_model._LOGITS, "cpu", 1)
    settings, read = settings_of(folder), []
    prompts = settings.tokens(settings.tested())
    model = pretrained_model.load(settings.name, "cpu", "float32")
    with model.register_forward_pre_hook(lambda _, given: read.extend(given[0].tolist())):
        pretrained_model.answer(model, prompts, lambda *_: None)
    assert read == [prompts.prefix, *prompts.rows]


def test_a_random_model_is_found_out_on_the_prompts_of_the_trained_ones(folder):
    settings, run = settings_of(folder, {"prompts": 30}), Run(0, "cpu", Path(), {}, lambda *_: None)
    STUDY.measure(settings, run)
    own, solver = (run._result.metrics[n] for n in ("accuracy", "baseline solver: accuracy"))
    assert own.interval[0] <= own.value < own.interval[1] < 0.5 < solver.value
    assert run._result.metrics["mass on the symbols"].value < 0.2
    options = {key: value for key, value in SHORT.items() if key != "prompts"}
    compared = resolve(find_study("icl-compare").settings, {"task": "3S3A"} | options)
    theirs = compared._sources()[-1].make().tests[""].subset(slice(30))
    assert np.array_equal(theirs.tokens, settings.tested().tests[""].tokens)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"format.symbol": "{}"}, "no token of its own"),
        ({"format.symbols": "ABCDZ"}, "differ in their last token alone"),
        ({"format.symbols": "AB"}, "needs 5 names"),
        ({"format.actions": "ABCDE"}, "a text of its own"),
        ({"format.query": "\\n?"}, "merges or splits"),
        ({"format.query": "<s>"}, "as <s>"),
        ({"format": "digits", "task.hidden": 1}, "stands for a hidden state"),
        ({"format.symbol": "x"}, "format.symbol=x"),
        ({"format.seperator": "x"}, "Did you mean 'format.separator'"),
        ({"task.demo_steps": 50}, "reads at most 200"),
        ({"task": "S3"}, "takes trajectories"),
        ({"model": "gpt2"}, "hf:NAME"),
        ({"model": "hf:."}, "cannot be loaded"),
    ],
)
def test_what_would_be_scored_wrongly_is_refused(folder, values, message):
    with pytest.raises(ExperimentError, match=message):
        settings_of(folder, values)._check()


def test_damaged_weights_are_named(folder):
    shutil.copytree(folder, "cut")
    Path("cut/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ExperimentError, match="hf:cut cannot be loaded"):
        pretrained_model.load("cut", "cpu", "float32")


def test_other_weights_in_a_folder_are_another_run():
    def run_of(weights):
        Path("mine").mkdir(exist_ok=True)
        Path("mine/model.safetensors").write_text(weights)
        return make_plan("icl-pretrained", ["model=hf:mine"]).runs[0].entry.id

    assert run_of("1") == run_of("1") != run_of("22")


@pytest.mark.slow
def test_distilgpt2_learns_much_of_both_tasks_from_the_prompt():
    arguments = "task=3S3A,regbench", "format=letters", "prompts=4"
    experiments("run", "icl-pretrained", *arguments, "--out", "out")
    assert min(metric("accuracy")) > 0.7
    assert min(metric("mass on the symbols")) > 0.8
