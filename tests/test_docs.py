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

from markdown_blocks import BLOCK, PAGES, ROOT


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


def anchors(page):
    """The ids that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose)


def broken_links(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not leads_somewhere(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[1](#a-b-c) [2](page.md#a-b-c) [3](gone.md) [4](page.md#gone)")
    assert broken_links(page) == ["gone.md", "page.md#gone"]
