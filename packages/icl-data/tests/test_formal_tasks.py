"""The formal tasks against plain solvers, which see only the text of an input."""

import re
from collections import Counter

import numpy as np
import pytest

import icl_data
from icl_data import FORMAL_TASKS, DataError, FormalTask, formal_task

NAMES = [name for part in FORMAL_TASKS.values() for name in part]
SEQUENCES = ["stack-manipulation", "reverse", *set(FORMAL_TASKS["tape"]) - {"missing-duplicate"}]


def stack(word):
    bits = []
    for symbol in word:
        bits = bits[:-1] if symbol == "pop" else [*bits, symbol[-1]]
    return [*reversed(bits), "end"]


def equation(word):
    left, right = "".join(word).split("=")
    return [x for x in "01234" if eval(left.replace("x", x)) % 5 == int(right)]


def missing(word):
    return [bit for bit in "01" if re.fullmatch(r"(.+)\1", "".join(word).replace("?", bit))]


def binary(word):
    a, operator, b = re.fullmatch("([01]+)(.)([01]+)", "".join(word)).groups()
    return [*f"{eval(f'0b{a[::-1]} {operator} 0b{b[::-1]}'):b}"[::-1], "end"]


def root(word):
    found, number, width = 0, int("".join(word), 2), (len(word) + 1) // 2
    for bit in reversed(range(width)):
        found += ((found + 2**bit) ** 2 <= number) << bit
    return list(f"{found:0{width}b}")


def flip_flop(word):
    text = "".join(word)
    assert re.fullmatch("w[01]([wri][01])*r[01]", text)
    written = [text[text.rindex("w", 0, read.start()) + 1] for read in re.finditer("r", text)]
    assert written == re.findall("r(.)", text)
    return written


def recall(word, pairs=4):
    values = dict(zip(word[: 2 * pairs : 2], word[1 : 2 * pairs : 2], strict=True))
    return [values[token] for token in word[2 * pairs :] if token in values]


def nested(word, depth=1000):
    opened = []
    for symbol in word:
        if symbol in "([{":
            opened.append(symbol)
        elif not opened or opened.pop() + symbol not in ("()", "[]", "{}"):
            return ["no"]
        if len(opened) > depth:
            return ["no"]
    return ["no" if opened else "yes"]


SOLVERS = {
    "final-parity": lambda w: ["odd" if w.count("1") % 2 else "even"],
    "even-pairs": lambda w: ["odd" if len(re.findall("(?=01|10)", "".join(w))) % 2 else "even"],
    "final-arithmetic": lambda w: [str(eval("".join(w)) % 5)],
    "cycle-navigation": lambda w: [str((w.count("right") - w.count("left")) % 5)],
    "stack-manipulation": stack,
    "reverse": lambda w: list(reversed(w)),
    "arithmetic-brackets": lambda w: [str(eval("".join(w)) % 5)],
    "solve-equation": equation,
    "dyck-2": nested,
    "duplicate": lambda w: w + w,
    "missing-duplicate": missing,
    "odds-first": lambda w: [w[i] for i in sorted(range(len(w)), key=lambda i: i % 2)],
    "binary-addition": binary,
    "binary-multiplication": binary,
    "square-root": root,
    "bucket-sort": sorted,
    "flip-flop": flip_flop,
    "mqar": recall,
}


def examples(data):
    return [data.example(row) for row in range(len(data))]


def accuracy(data, predictions):
    return (predictions == data.targets)[data.targets >= 0].mean()


@pytest.mark.parametrize("name", NAMES)
def test_the_answers_are_a_plain_solvers(name):
    task, lengths = formal_task(name), [*range(16 if name == "mqar" else 1, 21), 64, 65, 300, 301]
    data = task.sample(240, lengths)
    for word, answer in examples(data):
        assert answer == SOLVERS[name](word)
    counts = Counter(len(word) for word, _ in examples(data))
    assert set(counts) == set(lengths) & set(range(task.shortest, 302, task.step))
    assert max(counts.values()) - min(counts.values()) <= 1
    assert np.array_equal(task.sample(240, lengths).tokens, data.tokens)
    assert not np.array_equal(task.sample(240, lengths, seed=1).tokens, data.tokens)


@pytest.mark.parametrize(
    ("name", "options", "states"),
    [
        ("final-parity", {}, 2),
        ("even-pairs", {}, 5),
        ("cycle-navigation", {}, 5),
        ("final-arithmetic", {}, icl_data.tracking_machine("arithmetic-5").num_states),
        ("flip-flop", {}, 8),
        ("dyck-2", {"depth": 3}, 16),
    ],
)
def test_a_finite_task_brings_its_machine(name, options, states):
    task = formal_task(name, **options)
    assert (task.machine.num_states, task.machine.alphabet) == (states, tuple(task.symbols))
    data = task.sample(100, range(30))
    for (word, answer), positions in zip(examples(data), data.positions, strict=True):
        assert answer == list(task.machine.outputs([word[: p + 1] for p in positions if p >= 0]))
    assert formal_task("dyck-2").machine is formal_task("reverse").machine is None


@pytest.mark.parametrize("name", sorted(SEQUENCES))
def test_a_model_that_copies_its_last_input_scores_at_chance(name):
    task = formal_task(name)
    data = task.sample(400, range(100, 104))
    after = np.arange(data.tokens.shape[1]) >= data.input_lengths[:, None]
    assert {data.token_names[token] for token in data.tokens[after]} == {"_"}
    assert (data.positions >= data.input_lengths[:, None])[data.targets >= 0].all()
    last = [word[-1][-1] for word, _ in examples(data)]
    copied = np.array([[task.classes.index(s) if s in task.classes else 0] for s in last])
    assert accuracy(data, copied) == pytest.approx(task.chance, abs=0.04)


@pytest.mark.parametrize("name", sorted({*NAMES} - {*SEQUENCES, "arithmetic-brackets", "mqar"}))
def test_labels_are_balanced(name):
    task = formal_task(name)
    targets = task.sample(3000, (40, 41)).targets
    shares = np.bincount(targets[targets >= 0]) / (targets >= 0).sum()
    assert shares == pytest.approx(task.chance, abs=0.03)


@pytest.mark.parametrize(
    ("name", "options", "length", "expected"),
    [
        ("reverse", {}, 40, 0.5),
        ("arithmetic-brackets", {}, 5, 19 / 75),  # of the 75 expressions (a op b), these are 0
        ("bucket-sort", {}, 500, 0.94),  # each of 4 borders is off by about 8 places
        ("flip-flop", {"ignore": 0.1}, 512, 0.95),
        ("mqar", {"pairs": 8}, 32, 1 / 8),
        ("dyck-2", {}, 100, 0.75),
    ],
)
def test_a_trivial_baseline_scores_what_can_be_worked_out(name, options, length, expected):
    task = formal_task(name, **options)
    data = task.sample(3000, length)
    assert accuracy(data, task.baseline(data)) == pytest.approx(expected, abs=0.02)


def test_each_length_counts_the_same_however_long_its_answers():
    data = formal_task("duplicate").sample(20, (1, 99))
    assert np.average(data.input_lengths == 1, weights=data.row_weights) == pytest.approx(0.5)


def test_expressions_split_uniformly():
    def shapes(length):
        words = examples(formal_task("arithmetic-brackets").sample(1200, length))
        return Counter(
            re.sub(r"(?<=[d)])[-+*]", "o", re.sub(r"\d", "d", "".join(w))) for w, _ in words
        )

    assert [set(shapes(n)) for n in range(1, 5)] == [{"d"}, {"-d"}, {"(d)"}, {"(-d)"}]
    thirds = dict.fromkeys(["(do(d))", "(-do-d)", "((d)od)"], 400)
    assert shapes(7) == pytest.approx(thirds, abs=50)


@pytest.mark.parametrize("ignore", [0.1, 0.8, 0.98])
def test_flip_flops_instructions_have_their_shares(ignore):
    text = "".join(
        "".join(w[2:-2])
        for w, _ in examples(formal_task("flip-flop", ignore=ignore).sample(40, 512))
    )
    shares = [2 * text.count(order) / len(text) for order in "wri"]
    assert shares == pytest.approx([(1 - ignore) / 2, (1 - ignore) / 2, ignore], abs=0.015)
    assert text.count("i1") / text.count("i") == pytest.approx(0.5, abs=0.04)


def test_mqar_has_distinct_keys_and_values_and_asks_for_each_once():
    data = formal_task("mqar", pairs=5, vocabulary=14).sample(600, 24)
    keys, values = data.tokens[:, :10:2], data.tokens[:, 1:10:2]
    assert all(len(set(row)) == 5 for row in [*keys, *values])
    for drawn, allowed in ((keys, range(1, 7)), (values, range(7, 14))):
        even = dict.fromkeys(allowed, 600 / len(allowed))
        assert Counter(drawn[:, 0].tolist()) == pytest.approx(even, abs=30)
    assert all(answer == recall(word, 5) and len(answer) == 5 for word, answer in examples(data))
    assert set(data.tokens[:, 11::2].ravel()) == set(range(14))


def test_mqars_offsets_follow_the_power_law():
    offsets = formal_task("mqar", pairs=4).sample(4000, 64).positions.ravel() - 8
    weights, rng = np.arange(1, 29) ** -0.99, np.random.default_rng(0)
    plain = [rng.choice(28, 4, replace=False, p=weights / weights.sum()) for _ in range(4000)]
    expected = np.bincount(2 * np.ravel(plain)) / 16000
    assert np.bincount(offsets) / 16000 == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("kinds", "depth", "members"), [(1, None, 14), (1, 2, 8), (3, 1, 81)])
def test_dyck_draws_its_members_uniformly(kinds, depth, members):
    found = examples(formal_task(f"dyck-{kinds}", depth=depth).sample(5000, 8))
    assert all(answer == nested(word, depth or 8) for word, answer in found)
    counts = np.array([*Counter("".join(w) for w, answer in found if answer == ["yes"]).values()])
    assert len(counts) == members
    assert counts.var() < 2 * counts.mean()


@pytest.mark.parametrize(
    ("name", "options", "lengths", "message"),
    [
        ("mqar", {"pairs": 17}, 64, "at most 16 pairs"),
        ("mqar", {"pairs": 8, "vocabulary": 16}, 64, "from 18 to"),
        ("flip-flop", {}, 511, "lengths 4, 6, 8"),
        ("flip-flop", {"ignore": 2}, 8, "from 0 to 1"),
        ("solve-equation", {}, range(3), "lengths 3, 4, 5"),
        ("dyck-0", {}, 8, "from 1 to"),
        ("dyck-2", {"depth": 0}, 8, "depth must be"),
        ("reverse", {"depth": 2}, 8, "no option 'depth'"),
        ("reverse", {}, 10**10, "shorter"),
        ("reverse", {}, 2.5, "integer"),
        ("revers", {}, 8, "reverse"),
    ],
)
def test_what_cannot_work_is_refused(name, options, lengths, message):
    with pytest.raises(DataError, match=message):
        formal_task(name, **options).sample(4, lengths)


@pytest.mark.parametrize("name", ["binary-addition", "flip-flop"])
def test_a_set_goes_into_a_file(name, tmp_path):
    data = formal_task(name).sample(9, range(12))
    icl_data.save(data, tmp_path / "set.npz")
    assert examples(icl_data.load(tmp_path / "set.npz").subset(slice(2, 9))) == examples(data)[2:]


def test_a_new_task_is_one_function():
    def first(rng, count, length):
        words = rng.integers(3, size=(count, length))
        return words, words[:, :1]

    task = FormalTask("first", first, "ab_", "ab_")
    data = task.sample(30, range(5))
    assert all(answer == word[:1] for word, answer in examples(data))
    assert (task.chance, len(set(data.token_names))) == (1 / 3, 4)
    with pytest.raises(DataError, match="no place in 'ab'"):
        FormalTask("first", first, "ab", "ab_").sample(30, 4)
    with pytest.raises(DataError, match=r"answers of \(3, M\)"):
        FormalTask("flat", lambda *given: (first(*given)[0], [0, 0, 0])).sample(3, 4)
