"""The package's error, and the wording that its refusals share."""

import difflib
import errno
import warnings
from collections.abc import Iterable
from pathlib import Path

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}


class ExperimentError(ValueError):
    """A study, a setting or a run folder cannot be used. The message says what to do."""


class DamagedFile(ExperimentError):
    """A stored file is not as it was written."""


class ExperimentWarning(UserWarning):
    """Something that the user should know, although the work goes on."""


def warn(message: str) -> None:
    warnings.warn(message, ExperimentWarning, stacklevel=2)


def unknown(kind: str, name: str, valid: Iterable[str]) -> ExperimentError:
    """The refusal of a name, with the nearest valid one."""
    names = list(valid)
    if not names:
        return ExperimentError(f"Unknown {kind} {name!r}: there are none to choose from.")
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ExperimentError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def is_disk_failure(error: BaseException | None, folder: Path) -> bool:
    """Whether the folder's disk is to blame, which would fail every run alike, and not the run."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            if not isinstance(error.filename, str | Path):
                return True
            place = Path(error.filename).resolve()
            return place.is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(place)
        error = error.__cause__ or error.__context__
    return False
