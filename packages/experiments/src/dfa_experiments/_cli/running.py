"""`experiments run`, its dry run and estimate, and `experiments report`."""

from datetime import timedelta

from dfa_experiments._base.printing import counted
from dfa_experiments._cli.interrupts import raise_at_ctrl_c
from dfa_experiments._cli.terminal import console, print_table
from dfa_experiments._execution.estimates import estimates, span
from dfa_experiments._execution.launch import Launch, execute, holding
from dfa_experiments._execution.local import Slots
from dfa_experiments._planning.grids import FIRST_RATES, RATES
from dfa_experiments._planning.resolve import show
from dfa_experiments._planning.tuning import unsettled
from dfa_experiments._report.answers import make_answers
from dfa_experiments._report.results import describe, read_results, varying
from dfa_experiments._report.tables import Winner, make_tables
from dfa_experiments._report.top import further_settings
from dfa_experiments._storage.folder import Folder

_MOST_ROWS = 40
_MOST_FAILURES = 5


def show_groups(launch: Launch) -> None:
    out, entries = console(), [run.entry for run in launch.plan.runs]
    keys = varying(entries)
    out.print(_heading(launch), soft_wrap=True)
    fixed = (f"{k}={show(v)}" for k, v in entries[0].settings.items() if k not in keys)
    out.print(f"In every run: {' '.join(fixed)}", soft_wrap=True)
    for number, group in enumerate(launch.groups, 1):
        models = f", {counted(len(group.models), 'model')}" if group.models else ""
        if group.share and launch.device != "cpu":
            models += f", {min(group.share, 1):.0%} of the GPU"
        out.print(f"\ngroup {number}: {group.label} ({counted(len(group.runs), 'run')}{models})")
        for run in group.runs:
            line = f"  {run.entry.id}  seed={run.entry.seed} {describe(run.entry, keys)}"
            out.print(line.rstrip(), soft_wrap=True)


def run_and_report(launch: Launch, line: str) -> int:
    """Returns the exit code."""
    folder, log = launch.folder, console(stderr=True)
    raise_at_ctrl_c()
    with holding(launch):
        log.print(_heading(launch), soft_wrap=True)
        plan = execute(launch, line, log)
        report(folder)
    return int(bool(unsettled(plan, folder)))


def report(folder: Folder) -> None:
    from dfa_experiments._report.page import write_reports

    raise_at_ctrl_c()
    out, results = console(), read_results(folder)
    undrawn = write_reports(results)
    for table in make_tables(results):
        out.print(f"\n{table.title}", style="bold")
        rows = [[c + " *" * isinstance(c, Winner) for c in row] for row in table.rows[:_MOST_ROWS]]
        print_table(out, table.header, rows)
        if any(isinstance(cell, Winner) for row in table.rows for cell in row):
            out.print("* clearly beats every other model.")
        if any("; paper " in cell for row in table.rows for cell in row):
            out.print(table.note, soft_wrap=True)
        if len(table.rows) > _MOST_ROWS:
            out.print(f"... and {len(table.rows) - _MOST_ROWS} more rows in the report.")
    if further := further_settings(results):
        out.print("\nThe rows also differ in these settings:")
        for name, settings in further[:_MOST_ROWS]:
            out.print(f"  with {name}: {settings}", soft_wrap=True)
    for answer in make_answers(results):
        out.print(f"\n{answer.question}", style="bold", soft_wrap=True)
        width = max((len(mark) + 1 for mark, _ in answer.lines), default=0)
        for line in filter(None, [answer.verdict, *(f"  {a:{width}}{b}" for a, b in answer.lines)]):
            out.print(line, soft_wrap=True)
    out.print(f"\n{results.tally()}")
    for run in results.failed[:_MOST_FAILURES]:
        out.print(f"  {results.name(run)}: {run.result.error}", soft_wrap=True)
    if caveat := results.caveat():
        out.print(caveat, soft_wrap=True)
    if undrawn:
        console(stderr=True).print(undrawn, soft_wrap=True)
    out.print(f"Report: {folder.path / 'report.html'}", soft_wrap=True)


def _heading(launch: Launch) -> str:
    plan, executor = launch.plan, launch.executor
    todo = sum(len(group.runs) for group in launch.groups)
    where = "on Slurm"
    if isinstance(executor, Slots):
        where = f"{counted(len(executor.devices), 'job')} of {counted(executor.threads, 'thread')}"
        where += f" on {', '.join(dict.fromkeys(executor.devices))}"
        if executor.measurers:
            where += f", and {len(executor.measurers)} that only measure"
            where += f"{'s' * (len(executor.measurers) == 1)}"
            where += f", on {', '.join(dict.fromkeys(executor.measurers))}"
    changed = f" with {' '.join(plan.overrides)}" if plan.overrides else ""
    auto = launch.auto
    chosen = f"\nprecision=auto takes {auto.precision}, {auto.reason}." if auto else ""
    if any(run.entry.tuned for run in plan.runs):
        rates = ", ".join(map(str, FIRST_RATES))
        chosen += (
            f"\nlr=auto tries {rates} for each model and task, and more if the best is at an edge."
        )
    return (
        f"{plan.study.name}, preset {plan.preset}{changed}: {counted(len(plan.runs), 'run')}, "
        f"{len(plan.runs) - todo} already finished, {todo} to do in "
        f"{counted(len(launch.groups), 'group')}; {where}.{chosen}"
    )


def show_estimates(launch: Launch) -> None:
    """A line as each group is timed, since a sweep has many."""
    out, known, unknown = console(), [], 0
    out.print()
    for number, (models, estimate) in enumerate(estimates(launch), 1):
        if estimate is None:
            unknown += 1
            out.print(f"group {number}: no estimate")
        elif models:
            known.append(estimate)
            line = f"{_clock(estimate.seconds)} and {_size(estimate.peak_bytes)}"
            out.print(f"group {number}: {line}, {launch.groups[number - 1].label}", soft_wrap=True)
    if not known:
        out.print("No training could be timed." if unknown else "There is nothing to train.")
        return
    where = launch.executor
    jobs = len(where.devices) if isinstance(where, Slots) else where.at_once or len(known)
    streams = where.streams if isinstance(where, Slots) else where.sharing.streams
    # Jobs on one GPU take turns on it.
    at_once = len({*where.devices}) if isinstance(where, Slots) and launch.device != "cpu" else jobs
    seconds = span([estimate.seconds for estimate in known], at_once)
    notes = ["It leaves out starting, compiling, storing and measuring."]
    if any(run.entry.tuned for group in launch.groups for run in group.runs):
        most = (len(RATES) + len(FIRST_RATES)) / 2 / len(FIRST_RATES)
        notes.append(
            f"It counts the first rates of lr=auto, and would be about {_clock(most * seconds)} "
            "if every grid were widened to its end."
        )
    if unknown:
        notes.append(f"It also leaves out the {unknown} of the groups that have no estimate.")
    if launch.device != "cpu" and streams != 1 and len(known) > at_once:
        notes.append("Groups that share a GPU end sooner, and their memory adds up.")
    out.print(
        f"Training takes about {_clock(seconds)} on "
        f"{launch.device} if no run stops early, and up to "
        f"{_size(max(e.peak_bytes for e in known))} for a group. {' '.join(notes)}",
        soft_wrap=True,
    )


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=max(1, round(seconds)))


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(1, count / 1e6):.0f} MB"
