"""Classifiers trained together: on a simulated card everywhere, and on a GPU where there is one."""

import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from kernel_fixtures import ON_GPU, needs_gpu, needs_triton, take_the_gpu_path
from seq_models import ModelError
from seq_models._training import grouping
from seq_models._training.fused import FusedGroup
from seq_models.hf import (
    ClassifierConfig,
    ClassifierRun,
    ClassifierTraining,
    LabelledWords,
    build_classifier,
    estimate_classifiers,
    load_classifier,
    train_classifier,
    train_classifiers,
)
from simulated_cuda import card, train_on_a_simulated_card

CONFIG = ClassifierConfig(hidden=8, intermediate=8, max_length=6, init_scale=0.2)
SHORT = ClassifierTraining(epochs=4, batch_size=16, lr=1e-2, warmup_steps=3)
SLOW_ARCHITECTURES = [
    pytest.param(name, marks=pytest.mark.slow) for name in ("albert", "distilbert")
]


class Interrupted(Exception):
    pass


def ends_in_a(symbols, longest):
    words = ["".join(w) for length in range(longest + 1) for w in product(symbols, repeat=length)]
    return LabelledWords(words, [word.endswith("a") for word in words])


def unlike_runs(architecture="bert", dtype=torch.float64, folder=None, **options):
    """They differ in all that may differ within a group. The last stops after its first epoch."""
    long = LabelledWords(["a" * n for n in range(20)], [n % 2 for n in range(20)], range(20))
    cases = [
        ("ab", 6, ends_in_a("ab", 5), ends_in_a("ab", 3), {}),
        ("cba", 3, ends_in_a("abc", 2), ends_in_a("abc", 3), {"batch_size": 5, "clip": None}),
        ("a", 21, long, long, {"epochs": 3, "words_per_epoch": 9, "weight_decay": 3, "lr": 0.02}),
        ("ab", 6, ends_in_a("ab", 4), ends_in_a("ab", 1), {"stop_accuracy": 0}),
    ]
    runs = []
    for seed, (symbols, longest, train, validation, changes) in enumerate(cases):
        config = replace(CONFIG, max_length=longest, **options)
        classifier = build_classifier(architecture, symbols, config, seed=seed)
        classifier.model.to(dtype)
        described = classifier, train, validation, replace(SHORT, **changes)
        runs.append(ClassifierRun(*described, seed=seed, checkpoint=folder and folder / str(seed)))
    return runs


def trained(runs, **options):
    return runs, train_classifiers(runs, **options)


def assert_same(found, expected, tolerance=1e-6):
    for run, history, peer, peer_history in zip(*found, *expected, strict=True):
        for epoch, peer_epoch in zip(history.epochs, peer_history.epochs, strict=True):
            assert vars(epoch) == pytest.approx(vars(peer_epoch), abs=tolerance)
        weights = (each.classifier.model.state_dict() for each in (run, peer))
        torch.testing.assert_close(*weights, atol=tolerance, rtol=0)


@pytest.fixture(scope="module")
def alone():
    return trained(unlike_runs())


@pytest.fixture
def fuse(monkeypatch):
    """Call it to go on as a GPU would. It returns the list of the groups' sizes."""

    def start():
        train_on_a_simulated_card(monkeypatch)
        sizes, construct = [], FusedGroup.__init__

        def counted(self, states, *arguments):
            sizes.append(len(states))
            construct(self, states, *arguments)

        monkeypatch.setattr(FusedGroup, "__init__", counted)
        return sizes

    return start


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("architecture", ["bert", *SLOW_ARCHITECTURES])
def test_unlike_runs_share_a_replayed_step_and_end_as_they_do_alone(fuse, alone, architecture):
    alone = alone if architecture == "bert" else trained(unlike_runs(architecture))
    sizes = fuse()
    runs, histories = trained(unlike_runs(architecture))
    assert_same((runs, histories), alone)
    assert [len(history.epochs) for history in histories] == [4, 4, 3, 1]
    assert sizes == [4] and card.captures >= 2 and card.is_tidy
    assert histories[0].backend["step"] == "cuda-graph"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_dropout_in_a_replayed_step_does_not_depend_on_the_group(fuse, alone):
    fuse()
    runs, histories = trained(unlike_runs(dropout=0.2)[::2])
    assert_same((runs[:1], histories[:1]), trained(unlike_runs(dropout=0.2)[:1]))
    assert histories[0].epochs[0].train_loss != pytest.approx(alone[1][0].epochs[0].train_loss)


def test_on_a_cpu_each_run_has_the_bits_of_train_classifier():
    peers = unlike_runs(dtype=torch.float32)
    histories = [
        train_classifier(run.classifier, run.train, run.validation, run.settings, seed=run.seed)
        for run in peers
    ]
    assert_same(trained(unlike_runs(dtype=torch.float32)), (peers, histories), tolerance=0)


def test_a_classifier_on_a_device_without_kernels_is_trained_on_the_cpu(monkeypatch, alone):
    run = unlike_runs()[0]
    monkeypatch.setattr(type(run.classifier.model), "device", torch.device("mps"))
    history = train_classifier(run.classifier, run.train, run.validation, run.settings)
    assert_same(([run], [history]), [part[:1] for part in alone], tolerance=0)


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_the_saved_folder_has_the_figures_of_the_fused_validation(
    fuse, monkeypatch, tmp_path, precision
):
    _, exact = trained(unlike_runs(dtype=torch.float32))
    fuse()
    monkeypatch.setattr("seq_models._inference.stacked._CPU_FLOATS", 50_000)  # several batches
    monkeypatch.setattr("seq_models._training.loop.resolve_precision", lambda asked, _: asked)
    runs, histories = trained(unlike_runs(dtype=torch.float32), precision=precision)
    error = abs(histories[0].epochs[0].train_loss - exact[0].epochs[0].train_loss)
    assert error < 1e-6 if precision == "float32" else 1e-6 < error < 1e-2
    run, best = runs[1], histories[1].best
    run.classifier.save(tmp_path)
    texts = [" ".join(word) for word in run.validation.words]
    batch = run.classifier.tokenizer(texts, padding=True, return_tensors="pt")
    labels = torch.tensor(run.validation.labels).long()
    answer = AutoModelForSequenceClassification.from_pretrained(tmp_path)(**batch, labels=labels)
    accuracy = (answer.logits.argmax(1) == labels).double().mean()
    assert best.validation_loss == pytest.approx(answer.loss.item(), abs=1e-6)
    assert best.validation_accuracy == pytest.approx(accuracy.item())


def test_runs_resume_from_different_epochs_and_on_another_device(fuse, alone, tmp_path):
    def stop_at(index, number):
        def progress(run, epoch):
            if (run, epoch.epoch) == (index, number):
                raise Interrupted

        return progress

    seen, ended = [], []
    with pytest.raises(Interrupted):
        train_classifiers(unlike_runs(folder=tmp_path), progress=stop_at(0, 2))
    fuse()
    with pytest.raises(Interrupted):
        train_classifiers(unlike_runs(folder=tmp_path), progress=stop_at(0, 3))
    resumed = trained(
        unlike_runs(folder=tmp_path),
        progress=lambda run, epoch: seen.append((run, epoch.epoch)),
        finished=lambda run, _: ended.append(run),
    )
    assert_same(resumed, alone)
    assert sorted(seen) == [(0, 4), (1, 2), (1, 3), (1, 4), (2, 2), (2, 3)]
    assert ended == [3, 0, 2, 1]


def test_a_checkpoint_of_version_1_resumes_in_a_group(fuse, tmp_path):
    samples, data = Path(__file__).parent / "samples", ends_in_a("ab", 5)

    def old_run(name):
        path = shutil.copy(samples / "classifier-training-v1.safetensors", tmp_path / name)
        classifier = load_classifier(samples / "classifier-v1")
        return ClassifierRun(classifier, data, data, SHORT, checkpoint=path)

    (alone,) = train_classifiers([old_run("alone")])
    sizes, run = fuse(), old_run("fused")
    mate = build_classifier("bert", "abc", run.classifier.config)
    fused, _ = train_classifiers([run, ClassifierRun(mate, data, data, SHORT)])
    assert sizes == [2] and fused.epochs[:2] == alone.epochs[:2]
    assert vars(fused.epochs[3]) == pytest.approx(vars(alone.epochs[3]), rel=1e-3)


def test_a_checkpoint_of_another_precision_is_taken_only_by_auto(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr("seq_models._training.loop.resolve_precision", lambda *_: "bf16")
        first = train_classifiers(unlike_runs(folder=tmp_path)[3:], precision="auto")
    with pytest.raises(ModelError, match="precision is 'bf16'"):
        train_classifiers(unlike_runs(folder=tmp_path)[3:])
    assert train_classifiers(unlike_runs(folder=tmp_path)[3:], precision="auto") == first


def test_a_run_is_handed_back_as_it_ends_and_the_rest_regroup_when_that_pays(
    fuse, alone, monkeypatch
):
    runs, events = unlike_runs(), []
    sizes = fuse()
    monkeypatch.setattr(FusedGroup, "regroup_steps", 1)

    def finished(index, history):
        assert_same(([runs[index]], [history]), ([alone[0][index]], [alone[1][index]]))
        events.append(f"run {index}")

    train_classifiers(runs, progress=lambda _, at: events.append(at.epoch), finished=finished)
    assert events[:8] == [1, 1, 1, 1, "run 3", 2, 2, 2]
    assert sizes == [4, 3, 2]


def test_a_diverged_run_keeps_its_first_weights_and_disturbs_no_other(fuse):
    def with_a_wild_run():
        first, wild, *others = unlike_runs(dtype=torch.float32)
        return [first, replace(wild, settings=replace(SHORT, lr=1e30, batch_size=4)), *others]

    _, alone = trained(with_a_wild_run())
    fuse()
    runs, histories = trained(with_a_wild_run())
    assert histories[1] == alone[1] and "diverged in epoch 1" in histories[1].failure
    with pytest.raises(ModelError, match="No epoch"):
        _ = histories[1].best
    untrained = with_a_wild_run()[1].classifier.model
    torch.testing.assert_close(runs[1].classifier.model.state_dict(), untrained.state_dict())
    for index in (0, 2, 3):
        assert vars(histories[index].best) == pytest.approx(vars(alone[index].best), abs=1e-4)


def test_a_group_that_runs_out_of_memory_goes_on_in_halves(fuse, alone, monkeypatch):
    scores, calls = FusedGroup.validate, []

    def full_the_second_time(*arguments):
        calls.append(None)
        if len(calls) == 2:
            raise torch.OutOfMemoryError
        return scores(*arguments)

    sizes = fuse()
    monkeypatch.setattr(FusedGroup, "validate", full_the_second_time)
    with pytest.warns(RuntimeWarning, match="halves"):
        assert_same(trained(unlike_runs()), alone)
    assert sizes == [4, 2, 1]


def test_groups_are_split_by_shape_by_padding_and_by_memory(fuse, monkeypatch):
    def run(architecture="bert", longest=3, **options):
        classifier = build_classifier(architecture, "a", replace(CONFIG, max_length=200, **options))
        data = LabelledWords(["a" * longest] * 8, [0] * 8)
        return ClassifierRun(classifier, data, data, replace(SHORT, epochs=1))

    sizes = fuse()
    train_classifiers([run(longest=200), run(), run(init_scale=0.1), run("albert"), run(heads=1)])
    assert sizes == [2, 1, 1, 1]
    monkeypatch.setattr(grouping, "usable_bytes", lambda device: 600_000)
    train_classifiers([run() for _ in range(3)])
    assert sizes[4:] == [2, 1]


@pytest.mark.parametrize(("fused", "steps"), [(False, 16 + 12 + 3 + 8), (True, 16)])
def test_an_estimate_counts_shared_steps_once_and_changes_nothing(
    fuse, monkeypatch, tmp_path, fused, steps
):
    if fused:
        fuse()
    monkeypatch.setattr(
        "seq_models._training.estimate.seconds_per_step", lambda take, _: len(list(take(1))) * 1000
    )
    runs = unlike_runs(folder=tmp_path)
    estimate = estimate_classifiers(runs)
    assert (estimate.seconds // 1000, estimate.steps) == (steps, 39)
    assert not list(tmp_path.iterdir())
    for run, fresh in zip(runs, unlike_runs(), strict=True):
        torch.testing.assert_close(*(r.classifier.model.state_dict() for r in (run, fresh)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a, b: a, "list of one or more ClassifierRun"),
        (lambda a, b: [], "list of one or more ClassifierRun"),
        (lambda a, b: [a, a], r"runs\[0\] and runs\[1\] have the same classifier"),
        (lambda a, b: [replace(r, checkpoint="x") for r in (a, b)], "the same checkpoint"),
        (lambda a, b: [b, replace(a, train=b.train)], r"runs\[1\].train.words\[3\] holds 'c'"),
        (lambda a, b: [replace(a, seed=-1)], r"runs\[0\].seed"),
        (lambda a, b: [replace(a, classifier=a.classifier.model)], "build_classifier"),
    ],
)
def test_bad_runs_are_refused_by_their_index(change, message):
    with pytest.raises(ModelError, match=message):
        train_classifiers(change(*unlike_runs()[:2]))


def test_bf16_is_refused_on_a_cpu():
    with pytest.raises(ModelError, match="needs CUDA"):
        train_classifiers(unlike_runs(), precision="bf16")


@pytest.mark.slow
@needs_triton
@pytest.mark.skipif(ON_GPU, reason="needs Triton's interpreter")
def test_the_triton_kernels_serve_the_fused_step(monkeypatch):
    def runs():
        # So small that a norm with another epsilon than BERT's would show.
        options = {"hidden": 32, "layers": 1, "init_scale": 0.002}
        two = unlike_runs(dtype=torch.float32, **options)[2:]
        return [replace(run, settings=replace(SHORT, epochs=1, warmup_steps=0)) for run in two]

    expected = train_classifiers(runs())
    take_the_gpu_path(monkeypatch, verdict=True)
    monkeypatch.setattr(grouping, "fuses", lambda model, device: True)
    for found, alone in zip(train_classifiers(runs()), expected, strict=True):
        assert vars(found.best) == pytest.approx(vars(alone.best), abs=2e-6)
        assert found.backend == {"adamw": "triton", "standardize": "triton"}


@needs_gpu
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("architecture", ["bert", "albert", "distilbert"])
def test_a_group_on_a_gpu_ends_as_its_runs_do_on_the_cpu(architecture):
    runs, histories = trained(unlike_runs(architecture), device="cuda")
    assert_same((runs, histories), trained(unlike_runs(architecture)))
    assert histories[0].backend["step"] == "cuda-graph"
