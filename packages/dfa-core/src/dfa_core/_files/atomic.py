"""Replace a file all at once, or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` when the block ends without an error.

    The bytes go to a hidden `.NAME.*.tmp` file in the same folder, which is synced and renamed, so
    a crash or a full disk leaves the earlier file whole. A new file gets the usual permissions, a
    replaced one keeps its own, and a symbolic link is written through.

    Raises:
        OSError: The folder is missing or not writable, or the disk is full.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("x+b") as file:
            with suppress(OSError):  # no earlier file, or a file system without modes
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
        # Reopened, because writers such as io.TextIOWrapper close the file that they are given.
        _sync(temporary, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        temporary.replace(target)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(temporary)):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        _sync(target.parent, os.O_RDONLY)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
