"""The `experiments` command. Its imports wait until they are needed, so that --help is quick."""

import functools
import io
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec

import click

from dfa_experiments._base.errors import ExperimentError, ExperimentWarning

P = ParamSpec("P")


def _say(message: str) -> None:
    from dfa_experiments._base.printing import escaped

    click.echo(escaped(message), err=True)


@contextmanager
def _short_warnings() -> Iterator[None]:
    """Each of this package's warnings once, without a place in its code."""
    usual, seen = warnings.showwarning, set[str]()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is not ExperimentWarning:
            usual(message, category, *place, **more)
        elif str(message) not in seen:
            seen.add(str(message))
            _say(f"Warning: {message}")

    with warnings.catch_warnings(action="always", category=ExperimentWarning):
        warnings.showwarning = show
        yield


def _short_errors(command: Callable[P, int]) -> Callable[P, None]:
    @functools.wraps(command)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            with _short_warnings():
                code = command(*args, **kwargs)
        except BrokenPipeError:
            raise
        except (ExperimentError, OSError) as error:
            _say(f"Error: {error}")
            code = 2
        except KeyboardInterrupt:
            less = ", without --remeasure," if kwargs.get("remeasure") else ""
            click.echo(f"Interrupted. Run the same command again{less} to go on.", err=True)
            code = 130
        sys.exit(code)

    return guarded


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if isinstance(sys.stdout, io.TextIOWrapper):  # its code page may lack ε
            sys.stdout.reconfigure(errors="backslashreplace")
        ctx.meta["line"] = shlex.join(["experiments", *args])
        return super().parse_args(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dfa-experiments")
def main() -> None:
    """Run studies of finite automata and neural sequence models, and report on them."""


@main.command("list")
@click.argument("study", required=False)
@_short_errors
def list_command(study: str | None) -> int:
    """List the studies, or the settings and presets of STUDY."""
    from dfa_experiments._cli.terminal import list_settings, list_studies

    if study is None:
        list_studies()
    else:
        list_settings(study)
    return 0


@main.command("run")
@click.argument("study", metavar="STUDY|FILE.toml")
@click.argument("overrides", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--preset", type=click.Choice(["quick", "paper"]), help="[default: quick]")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="[default: runs/STUDY]")
@click.option("--seeds", type=click.IntRange(min=1), metavar="N", help="Run seeds 0 to N-1.")
@click.option("--device", metavar="D", help="cpu, cuda (every GPU) or cuda:N.  [default: cpu]")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Processes that train.")
@click.option(
    "--streams",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most groups that a job trains at once.  [default: 8 on a GPU, 1 on a CPU]",
)
@click.option(
    "--measure-jobs",
    type=click.IntRange(min=0),
    metavar="N",
    help="Processes that only measure.  [default: on a GPU as cores allow, 0 on a CPU]",
)
@click.option(
    "--executor", type=click.Choice(["local", "slurm"]), default="local", show_default=True
)
@click.option(
    "--remeasure", is_flag=True, help="Measure finished runs again; keep the old results."
)
@click.option("--tensorboard", is_flag=True, help="Log trainings to DIR/tensorboard.")
@click.option("--dry-run", is_flag=True, help="Show the runs and their groups, and stop.")
@click.option(
    "--estimate", is_flag=True, help="A dry run that times a few steps, for time and memory."
)
@_short_errors
def run_command(
    study: str,
    overrides: tuple[str, ...],
    preset: str | None,
    seeds: int | None,
    out: Path | None,
    dry_run: bool,
    estimate: bool,
    **flags: Any,
) -> int:
    """Run a study, or resume it.

    STUDY is a name from `experiments list`, a TOML file, or your own as FILE.py:name. KEY=VALUE
    overrides a setting and KEY=A,B sweeps it. Exits with 1 if a run failed.
    """
    from dfa_experiments._cli.running import run_and_report, show_estimates, show_groups
    from dfa_experiments._execution.launch import plan_in_folder, prepare
    from dfa_experiments._execution.local import Sharing

    plan, folder = plan_in_folder(study, overrides, preset, seeds, out)
    sharing = Sharing(flags.pop("streams"), flags.pop("measure_jobs"))
    launch = prepare(plan, folder, sharing=sharing, **flags)
    if flags["executor"] == "local" and any(text.startswith("slurm.") for text in overrides):
        raise ExperimentError("The slurm.* settings need --executor slurm.")
    if dry_run or estimate:
        show_groups(launch)
        if estimate:
            show_estimates(launch)
        return 0
    return run_and_report(launch, click.get_current_context().meta["line"])


@main.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@_short_errors
def report_command(folder: Path) -> int:
    """Rebuild the report of DIR from its stored results."""
    from dfa_experiments._cli.running import report
    from dfa_experiments._storage.folder import Folder

    report(Folder(folder))
    return 0
