"""What a run rests on besides its settings: data, and the helpers and files of a user's code.

A folder notes the content that it first saw for each use. That content goes by the plain names and
keys, and any other changes them, so that it is trained anew and never pooled with the first.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify, identify_code, identify_file
from dfa_experiments._base.own_files import own_modules


@dataclass(frozen=True)
class Known:
    """Planning fills it in, and the workers get a copy.

    Attributes:
        first: By use, the content that the folder first saw. With None, no content is the first.
        aliases: For the hashes of users' code, those under which the folder knows it.
        now: The contents that this command has worked out.
        files: The hashes of the files that went into them.
    """

    first: dict[str, str] | None = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    now: dict[tuple[str, str], str] = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)


class Use(NamedTuple):
    """`name` is as the user gave it, and `what` is a hash that does not depend on any path."""

    name: str
    what: str
    content: Callable[[], str]


_known: ContextVar[Known] = ContextVar("known")


def known() -> Known:
    return _known.get(Known())


@contextmanager
def known_as(names: Known) -> Iterator[None]:
    token = _known.set(names)
    try:
        yield
    finally:
        _known.reset(token)


def in_no_folder() -> Known:
    """Under it, every name and key says what it holds."""
    return replace(known(), first=None, aliases={})


def revision(use: Use) -> str | None:
    """The content, unless it is the one that the folder first saw."""
    names, key = known(), (use.name, use.what)
    if key not in names.now:
        names.now[key] = use.content()
    now = names.now[key]
    return None if names.first is not None and names.first.setdefault(use.what, now) == now else now


def content_of_files(paths: Iterable[Path]) -> str:
    """A comment in a Python file makes no difference, and neither does any file's folder."""
    hashes = {path: _content_of(path) for path in paths if path.is_file()}
    known().files.update(hashes)
    return identify(sorted(hashes.values()))


def _content_of(path: Path) -> str:
    if path.suffix == ".py":
        return identify_code([path.read_bytes()])
    return path.name + identify_file(path)


def confirm(use: Use, content: str) -> None:
    """Refuses data that was made again and is not as planning found it."""
    if known().now.setdefault((use.name, use.what), content) != content:
        raise ExperimentError(
            f"{use.name} no longer gives the data that it gave when the command started. If a "
            "file was edited, run the command again. Otherwise, let the seed alone decide the data."
        )


def confirm_files() -> None:
    """Code that this process has imported already may be edited."""
    imported = set(own_modules().values())
    for path, content in known().files.items():
        if path not in imported and (not path.is_file() or _content_of(path) != content):
            raise ExperimentError(f"{path} was edited after the command started. Run it again.")
