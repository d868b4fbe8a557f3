"""The manual as a site: no page or public name is missing, and a broken link fails its build."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from markdown_blocks import MANUAL, ROOT


@pytest.mark.parametrize("listing", ["zensical.toml", "docs/index.md"])
def test_every_page_is_listed(listing):
    listed = set(re.findall(r'["(]([\w/-]+\.md)[")]', (ROOT / listing).read_text("utf-8")))
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in MANUAL}
    assert listed - {"index.md"} == pages - {"index.md"}


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "zensical.toml", tmp_path)
    (tmp_path / "packages").symlink_to(ROOT / "packages")
    return tmp_path


def build(folder):
    """Run what `hatch run docs` runs."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    script = project["tool"]["hatch"]["envs"]["default"]["scripts"]["docs"]
    command = [sys.executable, "-m", *shlex.split(script)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_the_api_reference_has_every_public_name(copy):
    done = build(copy)
    assert done.returncode == 0, done.stdout + done.stderr
    pages = "".join(page.read_text("utf-8") for page in copy.glob("site/reference/api/*.html"))
    packages = [file.parent.name for file in ROOT.glob("packages/*/src/*/__init__.py")]
    modules = [*packages, "seq_models.hf"]
    names = {f"{m}.{name}" for m in modules for name in importlib.import_module(m).__all__}
    assert names - set(re.findall(r'<h2 id="([\w.]+)"', pages)) == set()


@pytest.mark.slow
@pytest.mark.parametrize(("link", "missing"), [("gone.md", "page"), ("index.md#gone", "anchor")])
def test_a_broken_link_fails_the_build(link, missing, copy):
    for page in copy.glob("docs/reference/api/*.md"):
        page.write_text("# Left out, to save time\n")
    with (copy / "docs/tour.md").open("a", encoding="utf-8") as tour:
        tour.write(f"\n[Nowhere]({link})\n")
    done = build(copy)
    assert done.returncode != 0
    assert f"{missing} does not exist" in done.stdout + done.stderr
