"""A user's labelled words, as splits to train a classifier on."""

import os
from pathlib import Path
from typing import Any

import numpy as np

import dfa_core
from dfa_core import Label, Word
from icl_data._errors import DataError, as_data_error
from icl_data._formal.dataset import FormalSet, followed_by_blanks
from icl_data._splits import SPLITS, check_numbers, deal, stream

_FLARE = "main.tok"
_SHARES = {"train": 0.7, "validation": 0.1, "test": 0.2}
_OTHER_NAMES = dict.fromkeys(("validation-short", "valid", "val", "dev"), "validation")

Examples = list[tuple[Word, Label]]


def labelled_words(
    source: str | os.PathLike[str], *, seed: int = 0, **reading: Any
) -> dict[str, FormalSet]:
    """The sets "train", "validation" and "test", and any other that the source has, by name.

    A row is a word and one blank, at which its label is due. A validation or test set that the
    source lacks is taken out of the training words, with every copy of each word.

    Args:
        source: A file that `dfa_core.load_words` reads, a folder of such files that are named for
            their splits (train.csv, test.csv), or a language's folder of FLaRe.
        seed: Decides which words are taken out.
        reading: Passed to `load_words`.

    Raises:
        DataError: A file is unreadable or has no labels, or there are too few words or labels.
    """
    splits = {name: _read(file, reading) for name, file in _files(Path(source)).items()}
    if len({label for _, label in splits["train"]}) < 2:
        raise DataError(f"All the training words of {source} have one label. Give at least two.")
    splits |= _divided(splits["train"], ["train", *(s for s in SPLITS if s not in splits)], seed)
    for name in SPLITS:
        if not splits[name]:
            raise DataError(
                f"{source} has too few different words to leave any for the {name} set."
            )
    everything = [example for examples in splits.values() for example in examples]
    symbols = sorted({symbol for word, _ in everything for symbol in word})
    labels = sorted({label for _, label in everything}, key=str)
    if len({isinstance(label, str) for label in labels}) > 1:
        raise DataError(f"The files of {source} disagree on the kind of their labels: {labels}.")
    tokens, classes = ({x: i for i, x in enumerate(xs)} for xs in (symbols, labels))

    def encoded(examples: Examples) -> FormalSet:
        sizes = np.array([len(word) for word, _ in examples])
        check_numbers(len(sizes), 2 * int(sizes.max()), "Leave out the longest words.")
        inputs = np.full((len(sizes), sizes.max()), -1, np.int64)
        filled = np.arange(sizes.max()) < sizes[:, None]
        inputs[filled] = [tokens[symbol] for word, _ in examples for symbol in word]
        answers = np.array([[classes[label]] for _, label in examples], np.int64)
        return followed_by_blanks(tuple(symbols), tuple(map(str, labels)), inputs, answers)

    return {name: encoded(splits[name]) for name in dict.fromkeys([*SPLITS, *splits])}


def _files(source: Path) -> dict[str, Path]:
    if not source.is_dir():
        return {"train": source}
    if (source / _FLARE).exists():
        others = sorted(source.glob(f"datasets/*/{_FLARE}"))
        named = [("train", source / _FLARE), *((file.parent.name, file) for file in others)]
    else:
        stems = [(file.stem.lower(), file) for file in sorted(source.iterdir()) if file.is_file()]
        named = [
            (s, file) for s, file in stems if s.startswith("test") or s in (*SPLITS, *_OTHER_NAMES)
        ]
    files: dict[str, Path] = {}
    for name, file in named:
        if (first := files.setdefault(_OTHER_NAMES.get(name, name), file)) != file:
            raise DataError(f"{first} and {file} are the same split. Move one of them away.")
    if "train" not in files:
        raise DataError(
            f"The folder {source} has no training words: neither FLaRe's {_FLARE} nor a file "
            "such as train.csv. Name a file, or the folder of one language."
        )
    return files


def _read(file: Path, reading: dict[str, Any]) -> Examples:
    with as_data_error():
        words, labels = dfa_core.load_words(file, **reading)
    if labels is None:
        raise DataError(f"{file} has words but no labels, so there is nothing to learn.")
    return list(zip(words, labels, strict=True))


def _divided(examples: Examples, names: list[str], seed: int) -> dict[str, Examples]:
    """Each label's words are shared out in proportion. The order of the file does not matter."""
    examples = sorted(examples, key=lambda example: (example[0], str(example[1])))
    label_of = {word: str(label) for word, label in examples}
    groups = np.unique(list(label_of.values()), return_inverse=True)[1]
    homes = deal(groups, [_SHARES[name] for name in names], stream(seed, "labelled words"))
    home_of = dict(zip(label_of, homes.tolist(), strict=True))
    return {name: [e for e in examples if home_of[e[0]] == i] for i, name in enumerate(names)}
