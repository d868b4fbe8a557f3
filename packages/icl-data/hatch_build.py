"""Hatchling, with the checkout's sibling hook. An sdist has no checkout, and so no hook."""

import runpy
from pathlib import Path

from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def get_build_hook() -> object:
    shared = Path(__file__).resolve().parents[1] / "sibling_hook.py"
    return runpy.run_path(str(shared))["SiblingHook"] if shared.is_file() else BuildHookInterface
