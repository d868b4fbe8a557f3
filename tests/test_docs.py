"""Every page's examples run as written, in order, in an empty folder.

A Python block is run. A comment on the line before a block changes that: `<!-- file: NAME -->`
saves it, `<!-- run -->` runs a shell block, and `<!-- slow -->` keeps it for the slow tests.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from markdown_blocks import BLOCK

ROOT = Path(__file__).parents[1]
READMES = [ROOT / "README.md", *ROOT.glob("packages/*/README.md")]
PAGES = sorted([*READMES, *ROOT.glob("docs/**/*.md")])


def cases():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text("utf-8"))
        name = str(page.relative_to(ROOT))
        if any(mark in ("slow", "run") for mark, _, _ in blocks):
            yield pytest.param(page, True, id=f"{name}-all", marks=pytest.mark.slow)
        if any(kind == "python" and not mark for mark, kind, _ in blocks):
            yield pytest.param(page, False, id=name)


@pytest.mark.parametrize(("page", "slow"), list(cases()))
def test_examples_run(page, slow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for mark, kind, text in BLOCK.findall(page.read_text("utf-8")):
        if mark.startswith("file: "):
            Path(mark.removeprefix("file: ")).write_text(text, "utf-8")
        elif mark == "run" and slow:
            subprocess.run(["bash", "-e", "-c", text], check=True)
        elif kind == "python" and (slow or not mark):
            exec(compile(text, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
