"""`experiments run --estimate`."""

from datetime import timedelta

from dfa_experiments._cli.terminal import console
from dfa_experiments._execution.estimates import estimates, span
from dfa_experiments._execution.launch import Launch
from dfa_experiments._execution.local import Slots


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
    notes = ["It leaves out starting, compiling, storing and measuring."]
    if unknown:
        notes.append(f"It also leaves out the {unknown} of the groups that have no estimate.")
    if launch.device != "cpu" and streams != 1 and len(known) > at_once:
        notes.append("Groups that share a GPU end sooner, and their memory adds up.")
    out.print(
        f"Training takes about {_clock(span([e.seconds for e in known], at_once))} on "
        f"{launch.device} if no run stops early, and up to "
        f"{_size(max(e.peak_bytes for e in known))} for a group. {' '.join(notes)}",
        soft_wrap=True,
    )


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=max(1, round(seconds)))


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(1, count / 1e6):.0f} MB"
