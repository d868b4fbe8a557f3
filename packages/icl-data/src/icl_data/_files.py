"""Data set files: a NumPy .npz archive of integer arrays and one JSON header, without pickle."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dfa_core import atomic_write
from icl_data._errors import DataError
from icl_data._formal.dataset import FormalSet, pack_formal, unpack_formal
from icl_data._regbench.dataset import RegBenchSet, RegBenchSplits
from icl_data._regbench.stored import pack_regbench, unpack_regbench
from icl_data._splits import SPLITS
from icl_data._tracking.dataset import TrackingSet
from icl_data._tracking.stored import pack_tracking, unpack_tracking
from icl_data._trajectories.dataset import TrajectorySet, TrajectorySplits
from icl_data._trajectories.stored import pack_trajectories, unpack_trajectories
from icl_data._words.dataset import WordSet, WordSplits
from icl_data._words.stored import pack_words, unpack_words

Splits: TypeAlias = TrajectorySplits | WordSplits | RegBenchSplits
DataSet: TypeAlias = Splits | TrajectorySet | WordSet | RegBenchSet | TrackingSet | FormalSet

_FORMAT = "icl-data"
_VERSION = 1
_ALONE = "all"  # the part's name when a file holds one set


class _Kind(NamedTuple):
    one: type[Any]
    splits: Any
    pack: Callable[[Any], tuple[dict[str, Any], dict[str, NDArray[Any]]]]
    unpack: Callable[[Mapping[str, Any], Mapping[str, NDArray[np.int64]]], DataSet]


_KINDS = {
    "trajectories": _Kind(TrajectorySet, TrajectorySplits, pack_trajectories, unpack_trajectories),
    "words": _Kind(WordSet, WordSplits, pack_words, unpack_words),
    "regbench": _Kind(RegBenchSet, RegBenchSplits, pack_regbench, unpack_regbench),
    "tracking": _Kind(TrackingSet, None, pack_tracking, unpack_tracking),
    "formal": _Kind(FormalSet, None, pack_formal, unpack_formal),
}


def save(data: DataSet, path: str | os.PathLike[str]) -> None:
    """Write a data set, or one split of it, atomically. The usual extension is .npz.

    Raises:
        DataError: `data` is not one of this package's data sets.
        OSError: The file cannot be written; an earlier one is left whole.
    """
    if not isinstance(data, DataSet):
        raise DataError(f"save(data, path) takes a data set first, not {type(data).__name__}.")
    alone = not isinstance(data, Splits)
    parts: dict[str, Any] = {_ALONE: data} if alone else {s: getattr(data, s) for s in SPLITS}
    kind = next(k for k, v in _KINDS.items() for part in parts.values() if isinstance(part, v.one))
    header: dict[str, Any] = {"format": _FORMAT, "format_version": _VERSION, "kind": kind}
    if isinstance(data, WordSplits):
        header["sparse"] = data.sparse
    header["parts"] = {}
    arrays: dict[str, Any] = {}
    for name, part in parts.items():
        record, own = _KINDS[kind].pack(part)
        header["parts"][name] = record
        arrays |= {f"{name}.{key}": _narrow(array) for key, array in own.items()}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomic_write(path) as file:
        np.savez_compressed(file, **arrays)


def load(path: str | os.PathLike[str]) -> DataSet:
    """Read what `save` wrote, as the same type.

    Raises:
        DataError: The file is missing, damaged, of another kind or of a later format.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(
                    archive.open(name), allow_pickle=False
                )
                for name in archive.namelist()
            }
        return _unpack(json.loads(arrays["header"].tobytes()), arrays)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror or error}.") from error
    except Exception as error:  # each of zipfile's decompressors has an error of its own
        raise DataError(
            f"{path} is damaged, or was not written by icl_data.save ({error!r})."
        ) from error


def _unpack(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> DataSet:
    if header["format"] != _FORMAT:
        raise DataError(f"it holds {header['format']!r}, not a data set of icl-data.")
    if header["format_version"] != _VERSION:
        raise DataError(
            f"its format version is {header['format_version']!r}, and this release reads version "
            f"{_VERSION}. Upgrade icl-data."
        )
    kind, parts = _KINDS[header["kind"]], []
    for name in [_ALONE] if _ALONE in header["parts"] else SPLITS:
        keys = (key for key in arrays if key.startswith(f"{name}."))
        own = {key.partition(".")[2]: arrays[key].astype(np.int64, casting="safe") for key in keys}
        parts.append(kind.unpack(header["parts"][name], own))
    if len(parts) == 1:
        return parts[0]
    sparse = [bool(header["sparse"])] if kind.splits is WordSplits else []
    splits: Splits = kind.splits(*parts, *sparse)
    return splits


def _narrow(array: NDArray[Any]) -> NDArray[Any]:
    """The same integers in the smallest signed type."""
    return array.astype(np.min_scalar_type(-1 - int(array.max(initial=0))))
