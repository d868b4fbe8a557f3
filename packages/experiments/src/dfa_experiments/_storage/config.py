"""`config.json`: what a run folder was asked for."""

from typing import Any

from pydantic import BaseModel, Field

from dfa_experiments._api.views import View
from dfa_experiments._base.records import StoredFile


class RunEntry(BaseModel):
    id: str
    seed: int
    preset: str
    settings: dict[str, Any]
    source: str | None = None
    """The fingerprint of a user's study."""
    release: str | None = None
    """The one whose defaults it has."""
    given: list[str] = Field(default_factory=list)
    """The settings that it has from a command, and not by default."""


class Command(BaseModel):
    line: str
    preset: str
    overrides: list[str]
    study_file: str | None = None
    """The text of the TOML file, if one was run."""
    device: str
    versions: dict[str, str]
    hardware: dict[str, str]


class Config(StoredFile):
    """`config.json`: every run that the folder holds or awaits, and the commands that asked."""

    study: str
    summary: str
    commands: list[Command]
    views: list[View]
    runs: list[RunEntry]
    names: dict[str, str] = Field(default_factory=dict)
    """What the report shows in place of a setting's value."""
    subject: tuple[str, ...] = ()
    """As in `Study`."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """For today's hashes of users' code, those under which the folder first knew it."""
    contents: dict[str, str] = Field(default_factory=dict)
    """By use, the data, helpers and files that the plain names in `runs` stand for."""
