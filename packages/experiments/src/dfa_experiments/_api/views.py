"""What a report shows. Views are data, stored in the folder, so a report needs no study's code."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class _View(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    note: str = ""


class Table(_View):
    """Mean and deviation over seeds, a row for each combination of settings.

    Attributes:
        title: Its heading.
        metrics: Its columns; all metrics when empty. A `*` in a name stands for any text.
        best: A metric. If given, only the row with its highest mean is kept among those that
            differ in the settings `over` alone.
        lowest: Keep the lowest mean instead.
        over: The settings that `best` chooses.
        at_least: The least mean of some metrics. A row that falls short is left out.
        pool: Settings to average over: each seed's mean is taken first, and `at_least` then
            leaves out single runs. It excludes `best`, and takes a `*` too.
        without: Metrics to leave out, where `metrics` would take them in.
        named_by: The settings that name a row. Another is shown only if these leave rows alike.
            Without any, all that differ are shown.
        note: Text under the heading.
    """

    kind: Literal["table"] = "table"
    metrics: tuple[str, ...] = ()
    best: str | None = None
    lowest: bool = False
    over: tuple[str, ...] = ()
    at_least: dict[str, float] = {}
    pool: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    named_by: tuple[str, ...] = ()


class Plot(_View):
    """Metrics against a setting or another metric: the mean, its deviation and the paper's figure.

    Attributes:
        title: Its heading, and its files' name.
        x: A setting, which gives a line for each combination of the others, or a metric, which
            gives a point for each combination. With a `*`, it is the first setting of that pattern
            that takes several numbers.
        y: The metrics to draw. A `*` in a name stands for any text.
        by: With a metric as `x`, the setting that colours the points.
        log_x: Whether the x axis is logarithmic.
        note: Text under the heading.
    """

    kind: Literal["plot"] = "plot"
    x: str
    y: tuple[str, ...] = Field(min_length=1)
    by: str | None = None
    log_x: bool = False


class Curves(_View):
    """Curves that runs recorded with `Run.curve`: a panel for each name, a line for each run.

    Attributes:
        title: Its heading, and its files' name.
        names: The curves to draw. A `*` in a name stands for any text.
        x: The label of the x axis.
        log_x: Whether it is logarithmic.
        band: Draw the mean over seeds, in a band from the lowest seed to the highest.
        named_by: The settings that name a line, as for a `Table`.
        note: Text under the heading.
    """

    kind: Literal["curves"] = "curves"
    names: tuple[str, ...] = Field(min_length=1)
    x: str = "step"
    log_x: bool = False
    band: bool = False
    named_by: tuple[str, ...] = ()


View = Annotated[Table | Plot | Curves, Field(discriminator="kind")]
