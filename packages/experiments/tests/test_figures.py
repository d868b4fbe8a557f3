"""The axes and colours of a report's figures."""

import pytest

from dfa_experiments import Curves, Plot
from dfa_experiments._base.records import Curve
from dfa_experiments._report.plots import draw_curves, draw_plot
from stored_results import rate, results_of


def axes_of(view, *runs):
    return draw_plot(results_of(view, *runs), view).axes[0]


def ticks(axis):
    low, high = axis.get_view_interval()
    return [tick for tick in axis.get_majorticklocs() if low <= tick <= high]


@pytest.mark.parametrize("x", ["k", "size"])
def test_each_metric_of_a_plot_has_the_marker_that_the_legend_gives_it(x):
    view = Plot(title="t", x=x, y=("a", "b"))
    figure = draw_plot(results_of(view, ({"k": 1}, {"size": 3, "a": 5, "b": 7})), view)
    drawn = {line.get_marker(): line.get_ydata()[0] for line in figure.axes[0].lines}
    assert [drawn[line.get_marker()] for line in figure.legends[0].legend_handles] == [5, 7]


def test_counts_get_whole_ticks_and_lengths_a_log_scale():
    view = Plot(title="t", x="k", y=("m",))
    axes = axes_of(view, ({"k": 1}, {"m": 3}), ({"k": 2}, {"m": 4}))
    assert (ticks(axes.xaxis), ticks(axes.yaxis)) == ([1, 2], [3, 4])
    axes = axes_of(view, *(({"k": k}, {"m": 1}) for k in (100, 600, 10_000)))
    assert (axes.get_xscale(), ticks(axes.xaxis)) == ("log", [100, 600, 10_000])


@pytest.mark.parametrize("worst", [0.0, 0.2, 0.94, 0.96])
def test_rates_near_100_percent_stay_apart_beside_a_failure(worst):
    runs = [({"k": k}, {"m": rate(v)}) for k, v in enumerate((worst, 0.995, 0.999))]
    axes = axes_of(Plot(title="t", x="k", y=("m",)), *runs)
    heights = (axes.transScale + axes.transLimits).transform([(0, worst), (0, 0.995), (0, 0.999)])
    bottom, good, better = heights[:, 1]
    assert 0 < bottom < good < better - 0.07 < 1
    assert max(ticks(axes.yaxis)) <= 1


def test_panels_of_one_quantity_share_their_axis():
    curves = {"a": Curve(x=[1, 2], y=[0.002, None]), "b": Curve(x=[1, 2], y=[0.3, 0.5])}
    view = Curves(title="t", names=("a", "b"), y="distance", log_x=True)
    first, second = draw_curves(results_of(view, ({}, curves)), view).axes
    assert first.get_yscale() == second.get_yscale() == "log"
    assert first.get_ylim() == second.get_ylim()
    assert first.get_ylim()[0] < 0.002 < 0.5 < first.get_ylim()[1]


def test_a_model_keeps_its_colour_in_a_figure_that_lacks_another():
    line = Curve(x=[1, 2], y=[1, 2])
    runs = [
        ({"model": "a", "k": 1}, {"m": 1}),
        ({"model": "b", "k": 1}, {"m": 2, "c": line}),
        ({"model": "b", "k": 2}, {"m": 2, "c": line}),
        ({"model": "c", "k": 1}, {"m": 3, "c": line}),
    ]

    def legend(draw, view, *runs):
        results = results_of(view, *runs, names={"a": "a", "b": "b", "c": "c"})
        return {h.get_label(): h for h in draw(results, view).legends[0].legend_handles}

    plot = Plot(title="t", x="k", y=("m",))
    colours = {name: line.get_color() for name, line in legend(draw_plot, plot, *runs).items()}
    assert len(set(colours.values())) == 3
    curves = legend(draw_curves, Curves(title="t", names=("c",)), *runs)
    assert [line.get_color() for line in curves.values()] == [colours[name] for name in "bbc"]
    assert curves["b, k=1"].get_linestyle() != curves["b, k=2"].get_linestyle()
    assert legend(draw_plot, plot, *runs[1:])["c"].get_color() == colours["c"]
