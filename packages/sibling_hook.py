"""A wheel build hook that takes a package's siblings from the checkout it is built from.

The project is not on PyPI, where a plain name finds nothing or a stranger's package. Editable
builds and builds from an sdist keep the plain names and their ranges.
"""

import subprocess
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement


class SiblingHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        siblings = {
            tomllib.loads(path.read_text("utf-8"))["project"]["name"]: path.parent
            for path in Path(self.root).resolve().parent.glob("*/pyproject.toml")
        }
        dependencies = self.metadata.core.dependencies
        for index, text in enumerate(dependencies):
            wanted = Requirement(text)
            if wanted.name in siblings:
                extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
                dependencies[index] = f"{wanted.name}{extras} @ {_address(siblings[wanted.name])}"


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
    origin = origin.replace("file:///", "file://localhost/", 1)
    return f"git+{origin}@{commit}#subdirectory=packages/{package.name}"
