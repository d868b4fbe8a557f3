"""A wheel build hook that takes a package's siblings from the checkout it is built from.

The project is not on PyPI, where a plain name finds nothing or a stranger's package. Editable
builds and builds from an sdist keep the plain names and their ranges.
"""

import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement


class SiblingHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        siblings = {
            tomllib.loads(path.read_text("utf-8"))["project"]["name"]: path.parent
            for path in _as_named(Path(self.root)).parent.glob("*/pyproject.toml")
        }
        dependencies = self.metadata.core.dependencies
        for index, text in enumerate(dependencies):
            wanted = Requirement(text)
            if wanted.name in siblings:
                extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
                dependencies[index] = f"{wanted.name}{extras} @ {_address(siblings[wanted.name])}"


def _as_named(root: Path) -> Path:
    """The package's folder by the path that the installer was given, links and all.

    pip takes two paths to one sibling for two packages. Only the backend's own file has that path.
    """
    named = Path(getattr(sys.modules.get("hatch_build"), "__file__", None) or root / "_").parent
    return named if named.parent.resolve() == root.resolve().parent else root.resolve()


def _without_credentials(origin: str) -> str:
    """A user name can itself be a token. Only ssh needs one."""
    url = urlsplit(origin)
    user = f"{url.username}@" if url.scheme == "ssh" and url.username else ""
    return f"{url.scheme}://{user}{url.netloc.rpartition('@')[2] or 'localhost'}{url.path}"


def _address(package: Path) -> str:
    """pip deletes its temporary clone before it installs, so there the origin stands for it."""
    checkout = package.parents[1]
    temporary = any(p.name.startswith("pip-") for p in (checkout, checkout.parent))
    if not (temporary and (checkout / ".git").exists()):
        return package.as_uri()
    origin, commit = (
        subprocess.check_output(["git", "-C", str(checkout), *command], text=True).strip()
        for command in (["config", "remote.origin.url"], ["rev-parse", "HEAD"])
    )
    return f"git+{_without_credentials(origin)}@{commit}#subdirectory=packages/{package.name}"
