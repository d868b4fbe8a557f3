import random
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

from seq_models import ModelError
from seq_models.hf import (
    ClassifierConfig,
    ClassifierTraining,
    LabelledWords,
    build_classifier,
    load_classifier,
    train_classifier,
)

WORDS = ["".join(word) for length in range(6) for word in product("ab", repeat=length)]
ENDS_IN_A = LabelledWords(WORDS, [word.endswith("a") for word in WORDS])
CONFIG = ClassifierConfig(hidden=8, intermediate=8, max_length=6, init_scale=0.2)
SHORT = ClassifierTraining(epochs=4, batch_size=16, lr=1e-2, warmup_steps=3)
SAMPLES = Path(__file__).parent / "samples"


class Interrupted(Exception):
    pass


def stop_after(number):
    def progress(epoch):
        if epoch.epoch == number:
            raise Interrupted

    return progress


def fresh(architecture="bert", **changes):
    return build_classifier(architecture, "ab", replace(CONFIG, **changes))


def same_weights(first, second):
    pairs = zip(first.model.parameters(), second.model.parameters(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


@pytest.mark.parametrize("architecture", ["bert", "albert", "distilbert"])
def test_a_language_is_learned_and_training_stops_at_the_threshold(architecture):
    classifier = fresh(architecture, hidden=16)
    settings = replace(SHORT, epochs=150, stop_accuracy=1)
    history = train_classifier(classifier, ENDS_IN_A, ENDS_IN_A, settings)
    assert classifier.predict(WORDS).tolist() == ENDS_IN_A.labels
    assert [epoch.validation_accuracy for epoch in history.epochs].index(1) == len(
        history.epochs
    ) - 1


def test_the_best_epoch_is_kept_and_its_figures_are_weighted():
    weights = np.arange(len(WORDS)) % 5
    opposite = LabelledWords(WORDS, np.logical_not(ENDS_IN_A.labels), weights)
    classifier, seen = fresh(), []
    settings = replace(SHORT, epochs=20)
    history = train_classifier(classifier, ENDS_IN_A, opposite, settings, progress=seen.append)
    assert seen == list(history.epochs)
    assert [(epoch.epoch, epoch.step) for epoch in seen] == [(n, 4 * n) for n in range(1, 21)]
    assert history.best.validation_accuracy == max(epoch.validation_accuracy for epoch in seen)
    assert history.best.validation_accuracy > seen[-1].validation_accuracy
    batch = classifier.tokenizer([" ".join(w) for w in WORDS], padding=True, return_tensors="pt")
    logits, labels = classifier.model(**batch).logits.detach(), torch.tensor(opposite.labels).long()
    losses = functional.cross_entropy(logits, labels, reduction="none")
    assert (history.best.validation_loss, history.best.validation_accuracy) == pytest.approx(
        [np.average(each, weights=weights) for each in (losses, logits.argmax(1) == labels)]
    )


def test_weights_decide_between_contradictory_labels():
    data = LabelledWords(["ab"] * 4, [0, 0, 1, 2], [0.5, 0.5, 3, 0])
    classifier = fresh(num_labels=3)
    train_classifier(classifier, data, data, replace(SHORT, epochs=80, lr=0.03, words_per_epoch=8))
    logits = classifier.model(**classifier.tokenizer("a b", return_tensors="pt")).logits
    assert logits.softmax(1)[0].tolist() == pytest.approx([0.25, 0.75, 0], abs=0.02)


def test_a_batch_may_be_one_word():
    history = train_classifier(
        fresh(), ENDS_IN_A, ENDS_IN_A, replace(SHORT, epochs=1, batch_size=1)
    )
    assert history.best.step == len(WORDS)


@pytest.mark.parametrize("stop", [1, 3, 4])
def test_an_interrupted_training_resumes_to_the_same_bits(tmp_path, stop):
    whole, broken, seen = fresh(dropout=0.1), fresh(dropout=0.1), []
    expected = train_classifier(whole, ENDS_IN_A, ENDS_IN_A, SHORT)
    call = broken, ENDS_IN_A, ENDS_IN_A, SHORT
    with pytest.raises(Interrupted):
        train_classifier(*call, checkpoint=tmp_path / "run", progress=stop_after(stop))
    assert same_weights(broken, fresh())
    assert train_classifier(*call, checkpoint=tmp_path / "run", progress=seen.append) == expected
    assert seen == list(expected.epochs[stop:])
    assert same_weights(whole, broken)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"settings": replace(SHORT, lr=1e-3)}, "lr"),
        ({"train": ENDS_IN_A._replace(weights=range(len(WORDS)))}, "data"),
        ({"classifier": build_classifier("bert", "ab", CONFIG, seed=1)}, "initial weights"),
    ],
)
def test_a_checkpoint_of_another_training_is_refused_and_kept(tmp_path, change, named):
    path = tmp_path / "run"
    call = {"train": ENDS_IN_A, "validation": ENDS_IN_A, "settings": SHORT, "checkpoint": path}
    train_classifier(fresh(), **call)
    before = path.read_bytes()
    with pytest.raises(ModelError, match=f"another run: its {named} is"):
        train_classifier(**{"classifier": fresh(), **call, **change})
    assert path.read_bytes() == before


def test_numpy_scalars_serve_as_settings(tmp_path):
    classifier = fresh(layers=np.int64(1))
    settings = replace(SHORT, epochs=np.int64(1), lr=np.float32(0.5))
    data = ENDS_IN_A, ENDS_IN_A
    train_classifier(classifier, *data, settings, seed=np.int64(3), checkpoint=tmp_path / "run")
    classifier.save(tmp_path)
    assert load_classifier(tmp_path).config == replace(CONFIG, layers=1)


def test_a_checkpoint_of_version_1_still_resumes(tmp_path):
    path = shutil.copy(SAMPLES / "classifier-training-v1.safetensors", tmp_path)
    classifier, seen = load_classifier(SAMPLES / "classifier-v1"), []
    train_classifier(classifier, ENDS_IN_A, ENDS_IN_A, SHORT, checkpoint=path, progress=seen.append)
    assert [epoch.epoch for epoch in seen] == [3, 4]


def test_nothing_is_printed_and_no_global_generator_moves(tmp_path, capfd):
    def states():
        return random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002

    before = states()
    first, other = fresh(dropout=0.1), fresh(dropout=0.1)
    train_classifier(first, ENDS_IN_A, ENDS_IN_A, SHORT, seed=0)
    train_classifier(other, ENDS_IN_A, ENDS_IN_A, SHORT, seed=1)
    first.save(tmp_path)
    assert same_weights(first, load_classifier(tmp_path))
    assert not same_weights(first, other)
    assert states() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((["a"], [0]), "LabelledWords"),
        (LabelledWords([], []), "no words"),
        (LabelledWords(["a", "b"], [0]), "2 numbers"),
        (LabelledWords(["a", "b"], ["yes", "no"]), "2 numbers"),
        (LabelledWords(["a", "b"], [0, 2]), r"validation.labels\[1\] is 2"),
        (LabelledWords(["a", "c"], [0, 1]), r"validation.words\[1\] holds 'c'"),
        (LabelledWords(["a", "b"], [0, 1], [1, -1]), "not negative"),
        (LabelledWords(["a", "b"], [0, 1], [1, np.nan]), "finite"),
    ],
)
def test_unusable_data_is_refused(data, message):
    with pytest.raises(ModelError, match=message):
        train_classifier(fresh(), ENDS_IN_A, data)


def test_divergence_is_reported_and_leaves_the_classifier_as_it_was():
    classifier = fresh()
    with pytest.raises(ModelError, match="smaller lr"):
        train_classifier(classifier, ENDS_IN_A, ENDS_IN_A, replace(SHORT, lr=1e30))
    assert same_weights(classifier, fresh())


def test_a_checkpoint_of_version_1_ends_as_an_unbroken_training_does(tmp_path):
    path = shutil.copy(SAMPLES / "classifier-training-v1.safetensors", tmp_path)
    resumed, unbroken = (load_classifier(SAMPLES / "classifier-v1") for _ in range(2))
    found = train_classifier(resumed, ENDS_IN_A, ENDS_IN_A, SHORT, checkpoint=path)
    expected = train_classifier(unbroken, ENDS_IN_A, ENDS_IN_A, SHORT)
    for ours, theirs in zip(found.epochs, expected.epochs, strict=True):
        assert vars(ours) == pytest.approx(vars(theirs), rel=1e-3)
    again = load_classifier(SAMPLES / "classifier-v1")
    assert train_classifier(again, ENDS_IN_A, ENDS_IN_A, SHORT, checkpoint=path) == found


def test_frozen_parameters_are_refused_and_not_trained_all_the_same():
    classifier = build_classifier("bert", "ab", CONFIG)
    classifier.model.base_model.embeddings.requires_grad_(False)
    with pytest.raises(ModelError, match=r"frozen parameters, such as bert\.embeddings"):
        train_classifier(classifier, ENDS_IN_A, ENDS_IN_A, SHORT)
