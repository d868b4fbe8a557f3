import pickle
import sys

import pytest

from dfa_core import DFA, AutomatonError, GraphvizUnavailable, draw, load, save, to_svg

DFA_AB = DFA.from_regex("[ab]c")
CAUSE = "libgobject-2.0.so.0: cannot open shared object file"


@pytest.fixture(autouse=True, params=["ImportError", "OSError"])
def bare_system(request, tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text(f"raise {request.param}({CAUSE!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pygraphviz", raising=False)
    monkeypatch.chdir(tmp_path)


def test_whatever_needs_graphviz_gives_one_message_that_names_the_packages(tmp_path):
    save(DFA_AB, "a.dot")
    messages = set()
    for attempt in (
        lambda: to_svg(DFA_AB),
        lambda: draw(DFA_AB, "a.png"),
        lambda: save(DFA_AB, "a.svg"),
        lambda: load("a.dot"),
    ):
        with pytest.raises(GraphvizUnavailable) as caught:
            attempt()
        assert isinstance(caught.value, AutomatonError)
        assert isinstance(caught.value, ImportError)
        messages |= {str(caught.value), str(pickle.loads(pickle.dumps(caught.value)))}
    (message,) = messages
    assert all(part in message for part in (CAUSE, "libglib2.0-0", "libxrender1", "glib2"))
    assert [path.name for path in tmp_path.glob("a.*")] == ["a.dot"]


def test_files_regexes_and_notebooks_work_without_it(tmp_path):
    save(DFA_AB, "a.json")
    save(DFA_AB, "a.dot")
    assert load("a.json") == DFA_AB
    assert (tmp_path / "a.dot").read_text().startswith("digraph")
    assert DFA_AB.to_regex() == "[ab]c"
    assert DFA_AB._repr_svg_() is None
