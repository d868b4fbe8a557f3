"""Each package installs alone, by every route, and runs its README's first example."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from markdown_blocks import BLOCK

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
NEEDS = {
    "dfa-core": [],
    "icl-data": ["dfa-core"],
    "lstar-extract": ["dfa-core"],
    "seq-models": [],
    "experiments": ["dfa-core", "icl-data", "lstar-extract", "seq-models"],
}
WITH_TORCH = ("seq-models", "experiments")


def module_of(package):
    return "dfa_experiments" if package == "experiments" else package.replace("-", "_")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the working tree's packages."""
    copy = tmp_path_factory.mktemp("checkout")
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "packages", copy / "packages", ignore=ignore)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        subprocess.run(["git", *command], cwd=copy, check=True)
    return copy


@pytest.fixture(scope="module")
def wheels(checkout):
    for package in NEEDS:
        build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", checkout / "dist"]
        subprocess.run([*build, checkout / "packages" / package], check=True, capture_output=True)
    return {name: next(checkout.glob(f"dist/{module_of(name)}-*.whl")) for name in NEEDS}


@pytest.fixture(scope="module")
def outside_packages(tmp_path_factory):
    """What is installed here, less this project, so that torch need not be installed six times."""
    folder, own = tmp_path_factory.mktemp("outside"), list(map(module_of, NEEDS))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in path.name for name in own) and path.suffix != ".pth":
            (folder / path.name).symlink_to(path)
    return folder


@pytest.mark.parametrize("route", ["folder", "git", "wheels"])
@pytest.mark.parametrize("package", NEEDS)
def test_a_package_installs_alone(package, route, checkout, tmp_path, request):
    venv.create(tmp_path / "env", with_pip=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    if package in WITH_TORCH:
        (site / "outside.pth").write_text(str(request.getfixturevalue("outside_packages")))
    path = f"{tmp_path / 'env/bin'}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "DFA_EXPERIMENTS_CACHE": "off", "PYTHONPATH": ""}

    def run(*command, check=True):
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run(command, check=False, **options)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout + done.stderr

    sources = [checkout / "packages" / package]
    if route == "git":
        sources = [f"git+file://localhost{checkout}#subdirectory=packages/{package}"]
    elif route == "wheels":
        sources = [request.getfixturevalue("wheels")[name] for name in (package, *NEEDS[package])]
    run("pip", "install", "--no-compile", *sources)

    for name in (package, *NEEDS[package]):
        (record,) = site.glob(f"{module_of(name)}-*.dist-info")
        assert str(checkout) in json.loads((record / "direct_url.json").read_text())["url"]
        assert any(record.rglob("LICENSE"))
        assert (site / module_of(name) / "py.typed").is_file()
    assert not any(site.glob("torch*"))
    blocks = BLOCK.findall((ROOT / "packages" / package / "README.md").read_text("utf-8"))
    _, kind, example = next(b for b in blocks if b[0] == "run" or b[1] == "python")
    run(*(("python", "-c") if kind == "python" else ("bash", "-e", "-c")), example)
    if package == "lstar-extract":
        refusal = run("lstar-extract", "some/model", "--alphabet", "a,b", check=False)
        assert 'pip install "./packages/lstar-extract[hf]"' in refusal


def test_two_packages_install_from_a_checkout_behind_a_link(checkout, tmp_path):
    (tmp_path / "link").symlink_to(checkout)
    packages = [tmp_path / "link/packages" / name for name in ("dfa-core", "icl-data")]
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--no-build-isolation"]
    done = subprocess.run([*command, *packages], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("origin", "kept"),
    [
        ("https://ada:SECRET@git.invalid/kit.git", "https://git.invalid/kit.git"),
        ("https://SECRET@git.invalid:8443/kit?token=SECRET", "https://git.invalid:8443/kit"),
        ("ssh://git:SECRET@git.invalid/kit.git", "ssh://git@git.invalid/kit.git"),
    ],
)
def test_no_credential_reaches_a_wheel(origin, kept, checkout, tmp_path):
    clone = tmp_path / "pip-req-build"
    subprocess.run(["git", "clone", "-q", checkout, clone], check=True)
    subprocess.run(["git", "remote", "set-url", "origin", origin], cwd=clone, check=True)
    build = [sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path]
    subprocess.run([*build, clone / "packages/icl-data"], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        content = b"".join(map(wheel.read, wheel.namelist()))
    assert b"SECRET" not in content
    assert f"dfa-core @ git+{kept}@".encode() in content
