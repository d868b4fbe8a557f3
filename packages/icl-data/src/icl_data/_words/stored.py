"""A word set as a JSON record and integer arrays. Labels and weights are rebuilt, not stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import DFA
from icl_data._errors import DataError
from icl_data._words.dataset import WordSet


def pack_words(data: WordSet) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    dfa = data.language
    record = {"alphabet": dfa.alphabet, "accepting": dfa.accepting, "start": dfa.start}
    arrays = {"transitions": np.asarray(dfa.transitions), "tokens": data.tokens}
    return record, arrays | {"lengths": data.lengths}


def unpack_words(record: Mapping[str, Any], arrays: Mapping[str, NDArray[np.int64]]) -> WordSet:
    dfa = DFA(record["alphabet"], arrays["transitions"], record["accepting"], record["start"])
    rows = zip(arrays["tokens"].tolist(), arrays["lengths"].tolist(), strict=True)
    data = WordSet(dfa, ([dfa.alphabet[token] for token in row[:length]] for row, length in rows))
    if not np.array_equal(data.tokens, arrays["tokens"]):
        raise DataError("its tokens, lengths and alphabet do not agree. Generate it again.")
    return data
