"""Consoles and tables on which users' text stays text, and `experiments list`."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.printing import PlainConsole
from dfa_experiments._execution.slurm_settings import SlurmSettings
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.resolve import choices_of, keys_of, show
from dfa_experiments._planning.studies import find_study, study_names
from dfa_experiments._storage.config import RunEntry

_LOG_WIDTH = 200


def console(*, stderr: bool = False) -> Console:
    made = PlainConsole(stderr=stderr)
    if not made.is_terminal:
        made.width = _LOG_WIDTH
    return made


def print_table(out: Console, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    if out.is_terminal:
        out.print(table)
        return
    with out.capture() as captured:
        out.print(table)
    out.print("\n".join(map(str.rstrip, captured.get().splitlines())), soft_wrap=True)


def list_studies() -> None:
    out = console()
    print_table(out, ["study", "shows"], ([n, find_study(n).summary] for n in study_names()))
    out.print("\n`experiments list STUDY` shows its settings; `experiments run STUDY` runs it.")


def list_settings(reference: str) -> None:
    out = console()
    plans = [make_plan(reference, (), preset) for preset in ("quick", "paper")]
    study = plans[0].study
    presets = [[run.entry for run in plan.runs] for plan in plans]
    rows = []
    for key, name in keys_of(study.settings).items():
        rows.append([key, *(_values(runs, key) for runs in presets), _help(study.settings, name)])
    rows.append(["--seeds", *(str(1 + max(r.seed for r in runs)) for runs in presets), ""])
    out.print(f"{study.name}: {study.summary}\n")
    print_table(out, ["setting", "quick", "paper", "meaning"], rows)
    out.print(f"\nRuns: {len(presets[0]):,} in quick, {len(presets[1]):,} in paper.")
    cluster = ", ".join(f"slurm.{key}" for key in keys_of(SlurmSettings))
    out.print(f"With --executor slurm also: {cluster}.")


def _values(runs: list[RunEntry], key: str) -> str:
    if key == "lr" and all(run.tuned for run in runs):
        return "auto"
    found: dict[str, list[Any]] = {}
    for name, value in (item for run in runs for item in run.settings.items()):
        if name == key or (key.endswith("*") and name.startswith(key[:-1])):
            found.setdefault("" if name == key else f"{name[len(key) - 1 :]}=", []).append(value)
    return "; ".join(k + ", ".join(dict.fromkeys(map(show, v))) for k, v in found.items())


def _help(settings: type[Settings], name: str) -> str:
    text = " ".join((settings.model_fields[name].description or "").split())
    choices = choices_of(settings, name)
    return f"{text} One of: {', '.join(map(show, choices))}." if choices else text
