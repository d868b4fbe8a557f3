"""A RegBench set as a JSON record and integer arrays. The rest is rebuilt, not stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_data._errors import DataError
from icl_data._regbench.dataset import LETTERS, PAD, RegBenchSet


def pack_regbench(data: RegBenchSet) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    return {"distributions": data.targets.ndim == 3}, {"tables": data.tables, "tokens": data.tokens}


def unpack_regbench(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray[np.int64]]
) -> RegBenchSet:
    tables, tokens = arrays["tables"], arrays["tokens"]
    if (
        tables.shape[::2] != (len(tokens), len(LETTERS))
        or ((tables < -1) | (tables >= tables.shape[1])).any()
        or ((tokens < 0) | (tokens > PAD)).any()
        or ((tokens[:, :-1] == PAD) & (tokens[:, 1:] != PAD)).any()
    ):
        raise DataError("its tokens and tables do not agree. Generate it again.")
    return RegBenchSet(tables, tokens, distributions=bool(record["distributions"]))
