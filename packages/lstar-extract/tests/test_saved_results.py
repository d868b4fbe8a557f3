import hashlib
import json
import math
from dataclasses import MISSING, fields, replace

import numpy as np
import pytest

import dfa_core
from dfa_core import DFA, MooreMachine, PushdownAutomaton
from learning_models import TOMITA_4, no_three_zeros
from lstar_extract import (
    Contradictions,
    Disagreement,
    ExtractionError,
    Fidelity,
    FrontierEntry,
    FunctionModel,
    HeldOut,
    MemoryFit,
    Result,
    SurrogateScores,
    TargetComparison,
    extract,
    load_result,
)

UNMEASURED = Fidelity(float("nan"), 0.0, 1.0, float("nan"), 0)
LABELS = [True, 2, "2", None, "null", "é\ud800"]
SYMBOLS = ("not good", '"', "ß")


def rate(value):
    return Fidelity(value, value / 3, 1.0, 0.5, 100)


def ring(size):
    return DFA("a", [[(state + 1) % size] for state in range(size)], [0])


@pytest.fixture
def full():
    """A result in which no field has its default."""
    machine = MooreMachine(SYMBOLS, [[(s + 1) % 6, s, 0] for s in range(6)], LABELS, start=2)
    labelled = {SYMBOLS[:1] * n: label for n, label in enumerate(LABELS)}
    entry = FrontierEntry(machine, rate(0.9), rate(0.7), rate(0.95))
    stack = PushdownAutomaton(SYMBOLS, [[[0]]], [1, -1, 0], [LABELS[-2:]], ["x"])
    wrong = (Disagreement((), None, "2"), Disagreement(SYMBOLS, 2, True))
    return Result(
        automaton=machine,
        fidelity=rate(0.9),
        frontier=(FrontierEntry(TOMITA_4, UNMEASURED), entry),
        fidelity_by_length={0: UNMEASURED, 3: rate(1 / 3)},
        fidelity_by_class=dict.fromkeys(LABELS, rate(0.1)),
        disagreements=wrong,
        stop_reason="failed",
        method="auto",
        queries=12,
        model_calls=3,
        seconds=0.1 + 0.2,
        test_source="given",
        test_labels=labelled,
        test_words_asked=6,
        notes=("One.", "Two\nlines."),
        target=TargetComparison(None, rate(0.2), rate(0.3), (), wrong, -1),
        surrogate=SurrogateScores(rate(0.4), UNMEASURED, 1e-30, math.inf),
        fidelity_longer=rate(0.7),
        held_out=HeldOut(
            *map(rate, (0.3, 0.4, 0.5, 0.6, 0.8)),
            labelled,
            labelled,
            "drawn",
            labelled,
            ((), SYMBOLS),
            "longer",
        ),
        readable=entry,
        queries_sent=7,
        contradictions=Contradictions(2, wrong, 9),
        fidelity_longer_by_class={None: rate(0.2)},
        memory=MemoryFit(FrontierEntry(stack, rate(0.9)), entry, {3: rate(1)}, 3, rate(1), None),
        definition="unasked",
    )


def test_every_field_comes_back_with_its_labels_types(full, tmp_path):
    assert not [f.name for f in fields(full) if getattr(full, f.name) in (f.default, MISSING)]
    path = full.save(tmp_path / "new" / "folder")
    loaded = load_result(path.parent)
    assert loaded == full == load_result(str(path))
    for labels in loaded.test_labels.values(), loaded.fidelity_by_class, loaded.automaton.labels:
        assert list(map(type, labels)) == list(map(type, LABELS))
    assert math.isnan(loaded.frontier[0].fidelity.rate)


def test_the_file_is_strict_json(full, tmp_path):
    text = full.save(tmp_path).read_text("utf-8")
    members = json.loads(text, parse_constant=pytest.fail)
    assert (members["format"], members["version"]) == ("lstar-extract-result", 2)
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]


@pytest.mark.parametrize("model", [no_three_zeros, lambda ws: [len(w) % 3 for w in ws]])
def test_an_extraction_is_equal_after_reloading(model, tmp_path):
    target = TOMITA_4 if model is no_three_zeros else None
    result = extract(model, "01", target=target, max_queries=3000, time_limit=None)
    result.save(tmp_path)
    assert load_result(tmp_path) == result
    assert load_result(tmp_path)._repr_html_() == result._repr_html_()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=3), "format version 3.*upgrade"),
        (lambda m: m.update(version=True), "format version True"),
        (lambda m: m.pop("format"), "not a saved result"),
        (lambda m: m.pop("held_out"), r"result\.held_out is missing"),
        (lambda m: m.update(queries="12"), r"result\.queries is '12', but must be a whole"),
        (lambda m: m.update(seconds=[]), r"result\.seconds .* a number"),
        (lambda m: m.update(stop_reason="bored"), "one of .*converged"),
        (lambda m: m.update(notes="One."), r"result\.notes .* a list"),
        (lambda m: m.update(fidelity=None), r"result\.fidelity .* an object"),
        (lambda m: m["fidelity"].update(rate=None), r"fidelity\.rate is None"),
        (lambda m: m["test_labels"][1].pop(), r"test_labels\[1\] .* a list of 2"),
        (lambda m: m["test_labels"].append([[], 0.5]), r"test_labels\[6\]\[1\] .* a label"),
        (lambda m: m["test_labels"].append([[0], 1]), r"test_labels\[6\]\[0\]\[0\] .* a string"),
        (lambda m: m["automaton"].update(type="mealy"), 'automaton: "type" is'),
        (lambda m: m["frontier"][0]["automaton"]["transitions"].pop(), r"frontier\[0\]\.automaton"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(full, tmp_path, change, message):
    path = full.save(tmp_path)
    members = json.loads(path.read_bytes())
    change(members)
    key = "lstar-extract-result-sha256"
    del members[key]
    members[key] = hashlib.sha256(json.dumps(members, sort_keys=True).encode()).hexdigest()
    path.write_text(json.dumps(members))
    with pytest.raises(ExtractionError, match=f"result.json.*{message}"):
        load_result(tmp_path)


def test_damage_of_any_kind_is_found_and_can_be_saved_over(full, tmp_path):
    path = full.save(tmp_path)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    damaged = [whole[:300], bytes(len(whole)), bytes(512) + whole[512:]]
    for place in [*range(60), *rng.integers(len(whole), size=200)]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << rng.integers(8)
        damaged.append(flipped)
    for data in damaged:
        path.write_bytes(data)
        try:
            # The last digit of a float may not matter.
            assert load_result(tmp_path) == full
        except ExtractionError as error:
            assert "damaged" in str(error)
        assert full.save(tmp_path).read_bytes() == whole
    path.write_bytes(whole.replace(b"\n", b"\r\n"))
    assert load_result(tmp_path) == full


def test_a_folder_without_a_result_says_what_can_be_done(tmp_path):
    with pytest.raises(ExtractionError, match="does not exist"):
        load_result(tmp_path / "nowhere")
    with pytest.raises(ExtractionError, match=r"holds no result\.json"):
        load_result(tmp_path)
    with pytest.raises(ExtractionError, match="must be a path"):
        load_result(None)
    dfa_core.save(TOMITA_4, tmp_path / "automaton.json")
    for path in tmp_path, tmp_path / "automaton.json":
        with pytest.raises(ExtractionError, match=r"dfa_core\.load\(.*automaton\.json"):
            load_result(path)


def test_saving_loses_no_file(full, tmp_path, monkeypatch):
    (tmp_path / "result.json").write_text('{"accuracy": 1}')
    with pytest.raises(ExtractionError, match="would be lost"):
        full.save(tmp_path)
    with pytest.raises(ExtractionError, match="Cannot save"):
        full.save(tmp_path / "result.json")
    assert (tmp_path / "result.json").read_text() == '{"accuracy": 1}'

    def full_disk(_):
        raise OSError(28, "No space left on device")

    full.save(tmp_path / "out")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ExtractionError, match="No space left"):
        replace(full, queries=13).save(tmp_path / "out")
    assert load_result(tmp_path / "out") == full


@pytest.mark.parametrize(("within", "states"), [(0, 4), (0.009, 4), (0.01, 3), (0.1, 2), (1, 1)])
def test_smallest_is_judged_on_validation_words(full, within, states):
    frontier = tuple(
        FrontierEntry(ring(size), fidelity=rate(1 / size), validation=rate(validation))
        for size, validation in enumerate([0.5, 0.75, 0.82, 0.83], 1)
    )
    assert replace(full, frontier=frontier).smallest(within) is frontier[states - 1]


def test_smallest_without_validation_words_is_the_chosen_automaton(full):
    frontier = tuple(FrontierEntry(ring(size), rate(0.9)) for size in (1, 2, 3))
    assert replace(full, automaton=ring(2), frontier=frontier).smallest(1) is frontier[1]


@pytest.mark.parametrize("within", [-0.01, 5, math.nan, "0.01", None, True])
def test_smallest_refuses_what_is_no_share(full, within):
    with pytest.raises(ExtractionError, match="within must be a number from 0 to 1"):
        full.smallest(within=within)


def test_the_repr_shows_both_fidelities(full):
    assert "fidelity 0.9000" in repr(full)
    assert "on longer words 0.7000" in repr(full)
    assert "longer" not in repr(replace(full, fidelity_longer=None))


def test_sets_and_tuples_are_labels_in_the_cache_and_in_a_saved_result(tmp_path):
    def allowed(words):
        return [frozenset("ab") if word[-1:] != ("b",) else ("a", frozenset()) for word in words]

    options = {"cache": tmp_path / "answers.db", "max_queries": 3000, "time_limit": None}
    first, again = (extract(FunctionModel(allowed, name="x"), "ab", **options) for _ in range(2))
    again.save(tmp_path / "out")
    opened = load_result(tmp_path / "out")
    assert opened.automaton == first.automaton
    assert opened.automaton.labels == (frozenset("ab"), ("a", frozenset()))
    assert opened.fidelity_by_class.keys() == set(opened.automaton.labels)
    assert again.queries_sent < first.queries_sent / 10


def test_a_report_lists_the_members_of_a_set_in_order():
    label = frozenset([8, 1])
    assert list(label) == [8, 1]
    result = extract(lambda words: [label] * len(words), "ab", max_queries=300, time_limit=None)
    page = result._repr_html_()
    assert "{1, 8}" in page and "{8, 1}" not in page
