"""Classifiers as shared work: their groups, their names, and what is stored as each ends."""

import json
from pathlib import Path

import pytest
import torch

import dfa_core
import icl_data
from dfa_experiments._api.work import Monitor
from dfa_experiments._planning.studies import find_study
from dfa_experiments._work.classifier import ClassifierSettings, ClassifierWork
from experiments_command import experiments

(STORED,) = Path(__file__).parent.glob("run_folder_with_asked/runs/models/*")


def work(seed=0, **values):
    small = {"lengths": (3, 4, 5), "per_length": 20, "epochs": 2, "words_per_epoch": 40}
    return ClassifierSettings(**small | values).training(seed)


def perform(works, name, monitor=None):
    pieces = [(each, Path(name, each.key)) for each in works]
    for _, folder in pieces:
        folder.mkdir(parents=True)
    return ClassifierWork.perform(pieces, "cpu", monitor or Monitor(lambda *_: None))


def test_only_the_model_and_the_precision_part_two_trainings():
    alike = [work(), work(1), work(language="d2", lr=0.1, per_length=9, epochs=7, batch_size=2)]
    unlike = [work(architecture="albert"), work(dropout=0.1), work(precision="bf16")]
    assert len({each.shape() for each in alike}) == 1
    assert len({each.shape() for each in alike + unlike}) == 4
    assert len({each.key for each in alike + unlike}) == 6
    assert work().fill("cuda") >= 48


def test_a_stored_classifier_keeps_its_name():
    stored = json.loads((STORED / "work.json").read_text())["work"]
    assert ClassifierWork(**stored).key == STORED.name


@pytest.mark.parametrize("study", ["effectiveness", "architectures", "explain", "ablation"])
def test_the_paper_presets_take_the_devices_precision(study):
    printed = experiments(
        "run", f"extract-{study}", "--preset", "paper", "per_length=9", "--dry-run"
    )
    assert "precision=auto takes" in printed
    assert find_study(f"extract-{study}").measure_on_cpu


def test_each_classifier_is_stored_as_it_ends_and_a_diverged_one_fails_alone():
    works = [
        work(stop_accuracy=0),
        work(lr=1e30),
        work(1, language="(a|b|c)*a", stop_accuracy=None),
    ]
    events, shown = [], []

    def finished(folder, failure):
        events.append((folder.name, failure, len(list(Path("group").glob("*/classifier")))))

    failures = perform(works, "group", Monitor(lambda *now: shown.append(now), None, finished))
    assert failures[::2] == [None, None] and "diverged" in failures[1]
    assert events == list(zip([each.key for each in works], failures, [1, 1, 2], strict=True))
    assert [now[1:3] for now in shown] == [(0, 6), (1, 6), (2, 3), (3, 3)]
    perform(works[2:], "alone")
    together, alone = (works[2].open(Path(n, works[2].key), "cpu") for n in ("group", "alone"))
    assert together.history == alone.history
    torch.testing.assert_close(*(it.classifier.model.state_dict() for it in (together, alone)))


def test_an_estimate_grows_with_the_epochs_and_writes_nothing():
    short, long = (ClassifierWork.estimate([work(epochs=n)], "cpu") for n in (1, 100_000))
    assert 0 < 100 * short.seconds < long.seconds and short.peak_bytes == long.peak_bytes > 0
    assert not list(Path().rglob("*.safetensors"))


def test_an_edited_language_file_gets_new_words():
    for regex in ("[ab]*a", "[ab]*b"):
        dfa_core.save(dfa_core.DFA.from_regex(regex), "mine.json")
        expected = icl_data.make_words("mine.json", lengths=(3, 4, 5), per_length=20).train
        found = work(language="mine.json")._data().train
        assert (found.words, found.labels.tolist()) == (expected.words, expected.labels.tolist())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["precision=bf16", "--device", "cpu"], "needs a GPU"),
        (["language=tomita-4", "per_length=2,40"], "too few words"),
        (["language=tomita-4", "per_length=40,2"], "too few words"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_any_run(settings, message):
    assert message in experiments("run", "extract-explain", *settings, "--dry-run", code=2)
