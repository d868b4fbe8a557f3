"""Tables written from known words in many ways: each is read as those words, or refused."""

import csv
import io
import os
import random

from dfa_core import AutomatonError, load_words

ROUNDS = 10 * int(os.environ.get("FUZZ_ROUNDS", 60))
ALPHABETS = ["ab", "01", "acgt", "AB12", ["not", "good", "bad"]]
CLASSES = [
    {"1": True, "0": False},
    {"Yes": True, "no": False},
    {"TRUE": True, "FALSE": False},
    {"pos": "pos", "neg": "neg"},
    {"0": 0, "1": 1, "2": 2},
]
USUAL = [("word", "label"), ("Text", "CLASS")]
HEADERS = [*USUAL, None, ("x", "y"), ("seq", "gold"), ("Wort", "Klasse"), ("word", "ok")]
TITLES = [[], [], [["My sample"], []], [["Export", "May"], ["Rows", "many"]], [["Data, 2nd try"]]]


def saved_table(seed):
    """A file's name and text, the arguments, the right result, and whether it must be read."""
    rng = random.Random(seed)
    alphabet, classes, names = map(rng.choice, (ALPHABETS, CLASSES, HEADERS))
    tokens, count = isinstance(alphabet, list), rng.choice([4, 8, 30])
    words = [tuple(rng.choices(alphabet, k=rng.randint(n > 2, 7) or n)) for n in range(count)]
    labels = rng.sample(list(classes) * count, count - len(classes)) + list(classes)
    space = " " if tokens else rng.choice(["", "", " "])
    rows = [[space.join(word), label] for word, label in zip(words, labels, strict=True)]
    rows = [list(names), *rows] if names else rows
    shape = rng.choice(["plain", "plain", "reversed", "ids", "index"] if names else ["plain"])
    if shape == "reversed":
        rows = [row[::-1] for row in rows]
    elif shape != "plain":
        rows = [[n - 1 if n else "id" * (shape == "ids"), *row] for n, row in enumerate(rows)]
    rows.insert(rng.randint(2, count), [])
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting)
    writer.writerows((rng.choice(TITLES) if names else []) + rows)
    options = rng.choice([{"alphabet": alphabet}, {"separator": " "} if tokens else {}])
    expected = words, [classes[label] for label in labels]
    return rng.choice(["a.csv", "a.txt"]), text.getvalue(), options, expected, names in USUAL


def test_a_table_gives_its_words_or_an_argument_to_pass(tmp_path):
    refused = 0
    for seed in range(ROUNDS):
        name, text, options, expected, clear = saved_table(seed)
        (tmp_path / name).write_bytes(text.encode())
        try:
            assert load_words(tmp_path / name, **options) == expected, (text, options)
        except AutomatonError as error:
            assert not clear and any(a in str(error) for a in ("header", "column", "separator")), (
                text
            )
            refused += 1
    assert refused < ROUNDS / 5
