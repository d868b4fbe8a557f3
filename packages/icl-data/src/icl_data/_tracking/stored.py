"""A tracking set as a JSON record and integer arrays. Targets are rebuilt, not stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import Label, MooreMachine
from icl_data._errors import DataError
from icl_data._tracking.dataset import TrackingSet


def pack_tracking(data: TrackingSet) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    machine = data.machine
    record = {
        "alphabet": machine.alphabet,
        "labels": [_packed(label) for label in machine.labels],
        "start": machine.start,
        "shortest": data.shortest,
    }
    return record, {"transitions": np.asarray(machine.transitions), "symbols": data.tokens[:, 1:]}


def unpack_tracking(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray[np.int64]]
) -> TrackingSet:
    labels, symbols = [_unpacked(label) for label in record["labels"]], arrays["symbols"]
    machine = MooreMachine(record["alphabet"], arrays["transitions"], labels, record["start"])
    if ((symbols < 0) | (symbols >= len(machine.alphabet))).any():
        raise DataError("its symbols and alphabet do not agree. Generate it again.")
    return TrackingSet(machine, symbols, record["shortest"])


def _packed(label: Label) -> Any:
    if isinstance(label, frozenset):
        return {"set": sorted(map(_packed, label), key=repr)}
    return list(map(_packed, label)) if isinstance(label, tuple) else label


def _unpacked(label: Any) -> Any:
    if isinstance(label, dict):
        return frozenset(map(_unpacked, label["set"]))
    return tuple(map(_unpacked, label)) if isinstance(label, list) else label
