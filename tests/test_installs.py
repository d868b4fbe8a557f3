"""A package installed alone takes its siblings from the same checkout, and brings no torch."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
ORIGIN = """
from importlib.metadata import distribution
print(distribution("dfa-core").read_text("direct_url.json"))
"""


@pytest.fixture
def checkout(tmp_path):
    """A repository of the working tree's packages."""
    copy = tmp_path / "checkout"
    shutil.copytree(
        ROOT / "packages", copy / "packages", ignore=shutil.ignore_patterns("__pycache__")
    )
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        subprocess.run(["git", *command], cwd=copy, check=True)
    return copy


@pytest.mark.parametrize(("package", "route"), [("icl-data", "folder"), ("lstar-extract", "git")])
def test_a_package_installs_alone(package, route, checkout, tmp_path):
    source = str(checkout / "packages" / package)
    if route == "git":
        source = f"git+file://localhost{checkout}#subdirectory=packages/{package}"
    venv.create(tmp_path / "env", with_pip=True)

    def python(*arguments):
        return subprocess.check_output(
            [tmp_path / "env/bin/python", *arguments], text=True, cwd=tmp_path
        )

    python("-m", "pip", "install", "--no-compile", source)
    python("-c", f"import {package.replace('-', '_')}")
    assert str(checkout) in json.loads(python("-c", ORIGIN))["url"]
    assert "torch" not in python("-m", "pip", "freeze")


def test_the_top_package_resolves_to_its_four_siblings(checkout):
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--report=-"]
    report = json.loads(subprocess.check_output([*command, checkout / "packages/experiments"]))
    found = {item["download_info"]["url"] for item in report["install"]}
    assert found >= {path.parent.as_uri() for path in checkout.glob("packages/*/pyproject.toml")}
