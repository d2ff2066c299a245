import numpy as np
import pytest

from lab import VECTORISED
from simulator.report import rendering

DESIGN = {"n": [4, 8, 16], "shift": [0, 1]}
MEASURES = [{"rmse": {"truth": "shift"}}, {"coverage": {"truth": "shift"}}, {"mean": {"of": "estimate"}}]


@pytest.fixture
def drawn(lab, monkeypatch):
    """Run a config, and return its results and matplotlib figures."""

    def run(*declared, **changes):
        kept = []
        monkeypatch.setattr(rendering, "files_of", lambda own, _: kept.extend(own) or [{"png": b""}] * len(own))
        config = {"design": DESIGN, "methods": ["mean", "median"], "measures": MEASURES} | changes
        return lab.run(report=True, **config, **({"figures": declared} if declared else {})), kept

    return run


def series(ax):
    return [line for line in ax.lines if line.get_gid() == "values"]


def test_lines_and_intervals_are_the_summarys_and_an_unplaced_factor_is_faceted(drawn):
    results, [figure] = drawn({"line": {"of": "rmse", "x": "n"}})
    assert [ax.get_title() for ax in figure.axes] == ["shift = 0", "shift = 1"]
    for shift, ax in enumerate(figure.axes):
        for method, line, bars in zip(["mean", "median"], series(ax), ax.collections, strict=True):
            rows = results.summary.query(f"measure == 'rmse' and shift == {shift} and method == '{method}'")
            assert line.get_label() == method
            assert (line.get_xydata() == rows[["n", "value"]].to_numpy()).all()
            assert (np.array(bars.get_segments())[:, :, 1] == rows[["mc_low", "mc_high"]].to_numpy()).all()


def test_the_other_summary_plots_draw_the_summarys_values(drawn):
    kinds = [{kind: {"of": "rmse"}} for kind in ("bar", "point", "lollipop", "nested_loop")]
    maps = [{kind: {"of": "rmse", "x": "n", "y": "shift"}} for kind in ("heatmap", "winner")]
    results, (bar, point, lollipop, nested, heatmap, winner) = drawn(*kinds, *maps)
    rmse = results.summary.query("measure == 'rmse'")
    assert sorted(patch.get_height() for ax in bar.axes for patch in ax.patches) == sorted(rmse.value)
    for figure, axis in ((point, 1), (lollipop, 0), (nested, 1)):
        assert sorted(v for ax in figure.axes for line in series(ax) for v in line.get_xydata()[:, axis]) == sorted(
            rmse.value
        )
    grid = rmse.query("method == 'median'").pivot(index="shift", columns="n", values="value")
    assert (heatmap.axes[1].images[0].get_array() == grid.to_numpy()).all()
    wins = rmse.loc[rmse.groupby(["n", "shift"]).value.idxmin()].method
    assert sum(len(line.get_xdata()) for line in series(winner.axes[0]) if line.get_label() == "mean") == sum(
        wins == "mean"
    )


def test_replicate_plots_draw_the_replicates_and_say_when_they_are_a_sample(drawn):
    one = {"filter": {"n": 4, "shift": 0}}
    paired = [{kind: one | {"versus": "mean"}} for kind in ("scatter", "bland_altman")]
    results, (scatter, bland, ecdf, histogram, zipped) = drawn(
        *paired, {"ecdf": one}, {"histogram": one}, {"zip": one}, replicates=2500
    )
    mean, median = (results.replicates(method, n=4, shift=0) for method in ("mean", "median"))
    assert (series(scatter.axes[0])[0].get_xydata() == np.c_[mean.estimate, median.estimate][:2000]).all()
    assert np.allclose(series(bland.axes[0])[0].get_ydata(), (median.estimate - mean.estimate)[:2000])
    assert (series(ecdf.axes[0])[0].get_xdata()[1:] == np.sort(mean.estimate)).all()
    shares, edges, _ = histogram.axes[0].patches[0].get_data()
    assert np.allclose(shares * 2500, np.histogram(mean.estimate, edges)[0])
    assert len(zipped.axes[0].collections[1].get_segments()) == (abs(mean.estimate) > 1.959964 * mean.se)[:5000].sum()
    assert "a sample: the first 2,000 replicates" in (results.path / "report.html").read_text("utf-8")


def test_a_method_keeps_its_colour_and_marker(drawn):
    _, (both, alone) = drawn(
        {"line": {"of": "rmse"}}, {"point": {"of": "estimate", "filter": {"method": "median", "shift": 0}}}
    )
    first, second = series(both.axes[0])[1], series(alone.axes[0])[0]
    assert first.get_label() == "median"
    assert (first.get_color(), first.get_marker()) == (second.get_color(), second.get_marker())


def test_infinite_and_missing_values_are_marked(lab, drawn):
    lab.study(VECTORISED, "def mean(data, n):\n    return {'x': data[:, 0] + {4: np.inf, 8: np.nan}.get(n, 0)}")
    _, [figure] = drawn(design={"n": [4, 8, 16, 32]}, methods=["mean"], measures=["mean"])
    assert [(text.get_text(), text.get_position()[0]) for text in figure.axes[0].texts] == [("∞", 4), ("×", 8)]


def test_a_filter_that_matches_nothing_says_so(drawn):
    results, kept = drawn({"line": {"of": "rmse", "filter": {"n": 5}}})
    assert not kept
    assert "Its filter matches no results" in results.record["notes"][-1]


@pytest.mark.long
def test_a_config_without_figures_gets_them_whatever_its_size(drawn):
    _, kept = drawn(design={"n": list(range(3, 30)), "shift": list(range(30))}, replicates=10)
    assert len(kept) == 3
    assert all(len(figure.axes) <= 9 for figure in kept)


def test_drawing_leaves_the_users_matplotlib_alone(drawn):
    import matplotlib

    before = dict(matplotlib.rcParams.copy().find_all("font|axes|figure"))
    drawn()
    assert dict(matplotlib.rcParams.find_all("font|axes|figure")) == before


def test_a_winner_is_the_best_of_the_methods_that_the_filter_leaves(drawn):
    winner = {"of": "rmse", "x": "n", "y": "shift", "filter": {"method": "noisy"}}
    _, [figure] = drawn({"winner": winner}, methods=[{"noisy": {"scale": [9, 3]}}, "mean"])
    assert {line.get_label() for line in series(figure.axes[0])} == {"scale = 3"}
