"""What a report shows. Views are data, stored in the folder, so a report needs no study's code."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class _View(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    note: str = ""


class Introduction(_View):
    """The top of the report.

    Attributes:
        title: The question that the study asks.
        source: The paper that the question comes from.
        note: What a run does, in words that hold for any settings. The report adds the settings.
        terms: Definitions, each shown where its term first appears in the report. A `#` in a term
            stands for a number, which then takes the place of a `#` in the definition.
    """

    kind: Literal["introduction"] = "introduction"
    source: str = ""
    terms: dict[str, str] = {}


class Answer(_View):
    """A question that the report answers from the results, for each combination of settings.

    With `reaches`, `beats` or both, the verdict is yes or no if a 95% interval of the difference
    lies on one side, and otherwise unclear. Where the metrics have neither samples nor an interval,
    the seeds must agree instead. Each bar is a number or a metric, and all that match must be met.
    Without a bar, the answer gives the figures. It ranks them if there is an `over`, and names a
    winner only if that beats every rival in the same sense.

    Attributes:
        title: The question.
        metric: The metric that decides it. A `*` in a name stands for any text, and one that ends
            both this name and the bar's stands for the same text in both.
        reaches: The bar that the metric must equal or pass, less the `margin`.
        beats: The bar that the metric must pass by more than the `margin`.
        margin: In the metric's own unit, so 0.01 is one percentage point.
        lowest: Whether lower is better.
        also: Further metrics to quote.
        over: The settings among which a ranking is made. It takes a `*` too.
        pool: Settings to average over first, as in `Table`.
        at_least: The least mean of some metrics, as in `Table`.
        note: Text under the answer.
    """

    kind: Literal["answer"] = "answer"
    metric: str
    reaches: float | str | None = None
    beats: float | str | None = None
    margin: float = Field(default=0, ge=0)
    lowest: bool = False
    also: tuple[str, ...] = ()
    over: tuple[str, ...] = ()
    pool: tuple[str, ...] = ()
    at_least: dict[str, float] = {}


class Table(_View):
    """Mean, deviation over seeds and 95% interval, with a row for each combination of settings.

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


class Comparison(_View):
    """One metric in a table of models by tasks, with intervals, and each clear winner in bold.

    The longer side runs down the page. A paper's figure stands beside ours where there is one.

    Attributes:
        title: Its heading, and its file's name.
        metric: What the cells show. With a `*`, each metric that matches counts as a task.
        lowest: Whether lower is better.
        over: The settings that tell the rivals apart. The others tell the tasks apart.
        baseline: Metrics, as a bar of `Answer` names them. The best stands beside the models.
        groups: Names of tasks under the heading of their class, in the order in which to show them.
        best_seed: Whether to give the best seed's figure too, as some papers do.
        note: Text under the heading.
    """

    kind: Literal["comparison"] = "comparison"
    metric: str = "accuracy*"
    lowest: bool = False
    over: tuple[str, ...] = ("model", "model.*")
    baseline: str = ""
    groups: dict[str, tuple[str, ...]] = {}
    best_seed: bool = False


class Plot(_View):
    """Metrics against a setting or another metric: the mean, its deviation and the paper's figure.

    Attributes:
        title: Its heading, and its files' name.
        x: A setting, which gives a line for each combination of the others, or a metric, which
            gives a point for each combination. With a `*`, it is the first setting of that pattern
            that takes several numbers.
        y: The metrics to draw. A `*` in a name stands for any text.
        by: With a metric as `x`, the setting that colours the points.
        log_x: Whether the x axis is logarithmic. It also is where the values span a factor of 30.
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
        y: If the curves are all one quantity, its name. The panels then share their y axis.
        by: Settings, such as the task, whose values each get their own panels. It takes a `*` too.
        together: Draw all the names in one panel, as lines of their own.
        band: Draw the mean over seeds, in a band from the lowest seed to the highest.
        note: Text under the heading.
    """

    kind: Literal["curves"] = "curves"
    names: tuple[str, ...] = Field(min_length=1)
    x: str = "step"
    y: str = ""
    log_x: bool = False
    by: tuple[str, ...] = ()
    together: bool = False
    band: bool = False


View = Annotated[
    Introduction | Answer | Table | Comparison | Plot | Curves, Field(discriminator="kind")
]
