import io

import numpy as np
import pytest
from scipy import stats

from klucb import IMED, KLUCB, MED, Bandit, Prior, Thompson, TopTwo, Window, simulate

NAMES = ["_<b>$\\x$", "IMED"]
TWO = Bandit([0.5, 0.6])


@pytest.fixture(scope="module")
def result():
    return simulate(TWO, dict(zip(NAMES, [KLUCB(), IMED()], strict=True)), 999, rng=0)


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def legend(ax):
    ax.figure.savefig(io.BytesIO())
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_default(result, ax):
    assert result.plot(ax) is ax
    assert legend(ax)[:2] == NAMES
    assert ax.get_xscale() == "log"
    np.testing.assert_allclose(ax.lines[1].get_ydata(), result.regret["IMED"].mean(axis=0))
    rounds, bound = ax.lines[2].get_data()
    np.testing.assert_allclose(bound, result.lai_robbins * np.log(rounds))
    assert rounds[-1] == pytest.approx(result.times[-1])


@pytest.mark.parametrize(
    ("band", "meaning", "top"),
    [
        (0.5, "middle 50% of runs", lambda final: np.quantile(final, 0.75)),
        (
            "stderr",
            "\N{PLUS-MINUS SIGN}2 standard errors",
            lambda final: final.mean() + 2 * stats.sem(final),
        ),
    ],
)
def test_options(result, ax, band, meaning, top):
    result.plot(
        ax, policies={"IMED": r"$\alpha$"}, band=band, log=False, bound=False, mathtext=True
    )
    assert (legend(ax), ax.get_xscale(), len(ax.lines)) == ([r"$\alpha$", meaning], "linear", 1)
    assert ax.get_legend().get_texts()[0].get_parse_math()
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert y[x == 999].max() == pytest.approx(top(result.regret["IMED"][:, -1]))


def test_two_results_share_axes_and_a_legend_that_clears_the_title(result, ax):
    result.plot(ax, band=None)
    ax.plot([1, 999], [0, 5], label="mine")
    simulate(TWO, [MED(), Thompson()], 2000, 5, rng=0).plot(ax, band=None)
    title = ax.set_title("A long title, which spans the whole width of the axes")
    assert legend(ax) == [*NAMES, "MED", "Thompson", "Lai\N{EN DASH}Robbins, 4.899 ln T", "mine"]
    assert len({line.get_color() for line in ax.lines}) == len(ax.lines) == 6
    assert not ax.get_legend().get_window_extent().overlaps(title.get_window_extent())
    assert (ax.get_xlim()[1], len(ax.collections)) == (2000, 0)


def test_changes_are_marked_and_there_is_no_bound(ax):
    bandit = Bandit.piecewise([0, 30, 70, 500], [[0.1, 0.9], [0.9, 0.1]] * 2)
    simulate(bandit, KLUCB(), 100, 3, rng=0).plot(ax)
    assert (legend(ax), ax.get_xscale()) == (["KLUCB", "middle 80% of runs"], "linear")
    assert [line.get_xdata()[0] for line in ax.lines[1:]] == [30, 70]


@pytest.mark.parametrize(
    "options", [{"policies": ["x"]}, {"band": 80}, {"show": "samples"}, {"show": "x"}]
)
def test_a_bad_option_is_refused(result, ax, options):
    with pytest.raises(ValueError, match=r"policy|band|show"):
        result.plot(ax, **options)
    assert not ax.lines


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("until", [None, 0.9])
def test_long_labels_fit_a_narrow_figure(until):
    forget = None if until else Window(5000)
    policies = [KLUCB(), KLUCB(exploration="plus", prior=Prior(0.125, 12.5), forget=forget)]
    result = simulate(TWO, policies, 500, 5, rng=0, until=until)
    figure = pytest.importorskip("matplotlib.figure").Figure((3.3, 2.5), layout="constrained")
    ax = result.plot(figure.subplots())
    shown = "".join(legend(ax)[1].split())
    assert shown.startswith("".join(list(result.regret)[1].split()))
    assert ax.get_position().width > 0.7 and ax.get_position().height > 0.7
    assert all(
        ax.bbox.contains(*corner) for corner in ax.get_legend().get_window_extent().corners()
    )


def test_many_bands_are_bars_that_stand_apart(ax):
    result = simulate(TWO, {n: KLUCB(loglog=n) for n in range(8)}, 999, 20, rng=0)
    result.plot(ax, log=False)
    bars = np.array([each.get_segments() for each in ax.collections])
    assert len(np.unique(bars[..., 0])) == bars[..., 0, 0].size == 8 * 4
    (x, low), (_, high) = bars[7, 0]
    edges = np.quantile(result.regret[7], [0.1, 0.9], axis=0)
    assert [low, high] == pytest.approx([np.interp(x, result.times, edge) for edge in edges])
    assert "middle 80% of runs" in legend(ax)


@pytest.mark.parametrize("log", [False, True])
def test_a_policy_that_never_stops_has_a_line(ax, log):
    result = simulate(Bandit([0.9, 0.6]), [TopTwo(), Thompson()], 900, 9, rng=0, until=0.99)
    result.plot(ax, log=log)
    x, y = ax.lines[1].get_data()
    assert (x[0], x[-1], max(y)) == (ax.get_xlim()[0], 900, 0)
    assert ax.get_ylim()[0] < 0
