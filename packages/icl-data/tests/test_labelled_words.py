import itertools
import re

import pytest

from icl_data import DataError, labelled_words

WORDS = ["".join(word) for n in range(1, 7) for word in itertools.product("ab", repeat=n)]
LINES = [f"{word},{'odd' if word.count('a') % 2 else 'even'}" for word in WORDS]


def table(path, lines):
    path.write_text("\n".join(["word,label", *lines]))
    return path


def rows(data):
    return [",".join(map("".join, data.example(row))) for row in range(len(data))]


def test_a_file_is_split_by_seed_and_all_copies_of_a_word_stay_together(tmp_path):
    lines = [*LINES, *LINES[:60], *(line.replace("odd", "even") for line in LINES[:30])]
    splits = labelled_words(table(tmp_path / "all.csv", lines))
    assert sorted(row for data in splits.values() for row in rows(data)) == sorted(lines)
    distinct = [{row.split(",")[0] for row in rows(data)} for data in splits.values()]
    assert [len(words) for words in distinct] == pytest.approx([88, 13, 25], abs=1)
    assert sum(map(len, distinct)) == len(WORDS)
    turned = table(tmp_path / "turned.csv", lines[::-1])
    assert rows(labelled_words(turned)["test"]) == rows(splits["test"])
    assert rows(labelled_words(turned, seed=1)["test"]) != rows(splits["test"])


def test_a_folder_keeps_its_own_test_set(tmp_path):
    table(tmp_path / "train.csv", LINES[:100])
    table(tmp_path / "test.csv", [*LINES[90:], "abc,odd"])
    splits = labelled_words(tmp_path)
    assert rows(splits["test"]) == [*LINES[90:], "abc,odd"]
    assert sorted(rows(splits["train"]) + rows(splits["validation"])) == sorted(LINES[:100])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no training words"),
        ({"train.csv": LINES[:2]}, "too few different words"),
        ({"train.csv": [line for line in LINES if "odd" in line]}, "one label"),
        ({"train.csv": LINES, "test.csv": ["ab,1", "ba,0"]}, "kind of their labels"),
        ({"train.csv": LINES, "dev.csv": LINES, "val.csv": LINES}, "the same split"),
    ],
)
def test_words_that_cannot_be_learned_from_are_refused(files, message, tmp_path):
    for name, lines in files.items():
        table(tmp_path / name, lines)
    with pytest.raises(DataError, match=message):
        labelled_words(tmp_path)


def test_a_missing_file_and_a_bare_list_are_refused(tmp_path):
    with pytest.raises(DataError, match=re.escape("words.txt")):
        labelled_words(tmp_path / "words.txt")
    (tmp_path / "words.txt").write_text("\n".join(WORDS))
    with pytest.raises(DataError, match="no labels"):
        labelled_words(tmp_path / "words.txt")


def test_flares_folder_keeps_its_splits_and_its_empty_words(tmp_path):
    folders = {
        ".": ("\npush pop\npush\n", "1\n1\n0\n"),
        "datasets/validation-short": ("pop\n", "0\n"),
        "datasets/validation-long": ("push push pop\n", "0\n"),
        "datasets/test": ("pop push\n\n", "0\n1\n"),
    }
    for name, (words, labels) in folders.items():
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / name / "main.tok").write_text(words)
        (tmp_path / name / "labels.txt").write_text(labels)
    splits = labelled_words(tmp_path)
    assert splits["test"].token_names == ("pop", "push", "_")
    assert {name: rows(data) for name, data in splits.items()} == {
        "train": [",True", "push,False", "pushpop,True"],
        "validation": ["pop,False"],
        "test": ["poppush,False", ",True"],
        "validation-long": ["pushpushpop,False"],
    }
