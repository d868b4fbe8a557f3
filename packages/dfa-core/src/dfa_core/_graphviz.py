"""The one door to pygraphviz, which is slow to import and writes its messages to stderr."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ._errors import AutomatonError, GraphvizUnavailable

_LOCK = threading.Lock()  # Graphviz has global state, and so does file descriptor 2


@contextmanager
def open_graph(text: str) -> Iterator[Any]:
    """Parse DOT text into an AGraph that lives until the block ends."""
    try:
        import pygraphviz
    except (ImportError, OSError) as error:
        raise GraphvizUnavailable(_what_to_install(error)) from error

    with _LOCK, tempfile.TemporaryFile() as messages:
        stderr = os.dup(2)
        os.dup2(messages.fileno(), 2)
        graph = pygraphviz.AGraph()
        try:
            parsed = _read(graph, text, pygraphviz.DotError)
            # After some errors Graphviz still hands over the part that it read.
            messages.seek(0)
            _, failed, cause = messages.read().decode(errors="replace").partition("Error: ")
            if failed or not parsed:
                cause = " ".join(cause[:200].split()) or "it holds no graph"
                raise AutomatonError(f"This is not valid DOT: {cause}.")
            yield graph
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            graph.close()


def _read(graph: Any, text: str, rejection: type[Exception]) -> bool:
    """Whether the text was read into the graph.

    pygraphviz 2.0 duplicates the file's descriptor, leaves the copy open if it rejects the text,
    and crashes once the process has no descriptor left. The copy gets the lowest free number.
    """
    with tempfile.TemporaryFile() as source:
        source.write(text.encode())
        source.seek(0)
        copy = os.dup(source.fileno())
        os.close(copy)
        try:
            graph.read(source)
        except rejection:
            with suppress(OSError):
                if os.path.sameopenfile(copy, source.fileno()):
                    os.close(copy)
            return False
    return True


def _what_to_install(error: Exception) -> str:
    absent = isinstance(error, ModuleNotFoundError)
    return (
        f"Graphviz cannot load ({error}), so no picture can be drawn and no DOT file read. "
        f"{'Run `pip install pygraphviz`, and install' if absent else 'Install'} the system "
        "libraries that it needs. On Debian or Ubuntu: apt-get install libglib2.0-0 libx11-6 "
        "libxrender1 libxext6 libexpat1. On RHEL or Fedora: dnf install glib2 libX11 libXrender "
        "libXext expat."
    )
