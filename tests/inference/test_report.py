"""A report: its lifts across a ramp, its words, its plot and its plain values."""

import json
import pickle

import pytest

from klucb import compare
from klucb.inference.native import Tally
from klucb.inference.report import Facts, Metric, make_report
from klucb.inference.verdict import Design


def words(report):
    return " ".join(str(report).split())


def test_a_change_of_season_during_a_ramp_is_no_lift():
    tally = Tally(2, {0: (0.9, 0.1), 1: (0.5, 0.5)})
    for split, rate in (0, 0.02), (1, 0.08):
        for variant, share in enumerate(tally.splits[split]):
            tally.add_visitors(split, variant, 100_000 * share)
            tally.add_outcomes(split, variant, 1, 100_000 * share * rate)
    design = Design.checked({0: "old", 1: "new"}, None, 0.95, 0)
    report = make_report(design, Facts(tally, False), Metric(None, 1, tally), 0)
    assert report.table["mean"][1] > 1.6 * report.table["mean"][0]
    assert report.table["lift"][1] == pytest.approx(0) and report.winner is None
    assert "The split has changed" in words(report)


def test_the_text_of_a_win():
    assert str(compare(["old", "new"], [800, 1000], [20_000, 20_000])).splitlines() == [
        '"new" wins. It brings 25.0% more for each visitor than "old" (+7.7% to +44.8%, with 95%',
        "confidence).",
        "",
        "variant  visitors   mean     lift     95% interval",
        "old        20,000  4.00%  control                   worse",
        "new        20,000  5.00%   +25.0%  +7.7% to +44.8%  winner",
        "",
        "The intervals hold however often you look.",
    ]


@pytest.mark.parametrize(
    ("rewards", "options", "expected"),
    [
        ([1000, 800], {}, '"a" wins. "b" brings 20.0% less for each visitor than "a" (-3'),
        ([1000, 800, 700], {}, '"a" wins. Each other variant was shown to be worse.'),
        ([1000, 990], {}, "No verdict yet. The differences could still be chance"),
        ([1000, 990, 500], {}, "among the 2 variants that are left"),
        (
            [1000, 990],
            {"tolerance": 0.2},
            'confidence). "b" was shown to be worse, or less than 20%',
        ),
        ([0, 100], {}, "at least +"),
        ([0, 0], {}, "unknown"),
        ([1000, 990], {"high": 250}, "A visitor counts for at most 250."),
    ],
)
def test_the_text_says_where_a_test_stands(rewards, options, expected):
    text = words(compare(list("abc")[: len(rewards)], rewards, 20_000, **options))
    assert expected in text and "nan" not in text and "inf" not in text


@pytest.mark.parametrize(("rewards", "visitors"), [([0, 0], 0), ([0, 9], 100), ([30, 60], 100)])
def test_a_report_goes_into_json_and_a_pickle(rewards, visitors):
    report = compare([False, True], rewards, visitors)
    values = report.to_dict()
    assert json.loads(json.dumps(values, allow_nan=False)) == values
    assert values["table"]["item"] == [False, True] and values["table"]["lift"][0] == 0
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.fixture
def plt():
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def test_the_plot_draws_each_interval_and_keeps_names_as_text(plt):
    names = ["_old", r"$5 off, or $\nonsense"]
    report = compare(names, [800, 1000], 20_000)
    ax = plt.subplots()[1]
    assert report.plot(ax) is ax
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == names
    ends = ax.collections[1].get_segments()[0][:, 0].tolist()
    assert ends == [report.table["lift_lower"][1], report.table["lift_upper"][1]]
    assert names[1] in ax.get_title("left")


@pytest.mark.parametrize(("rewards", "visitors"), [([0, 0], 0), ([0, 30], 99), (range(50), 99)])
def test_any_report_can_be_drawn(plt, rewards, visitors):
    ax = compare(range(len(rewards)), rewards, visitors).plot()
    assert len(ax.get_yticks()) == min(len(rewards), 30) and -2 < ax.get_xlim()[0] < 0


@pytest.mark.parametrize("width", [3.3, 5, 7.5])
@pytest.mark.parametrize("name", ["new", "Save $5 or $10 with the new and much longer checkout"])
def test_the_plot_fits_its_figure(plt, width, name):
    figure, ax = plt.subplots(figsize=(width, 2.8), layout="constrained")
    compare(["old", name], [800, 1000], 20_000).plot(ax)
    figure.canvas.draw()
    drawn = ax.get_tightbbox()
    assert drawn.x0 >= 0 and drawn.x1 <= figure.bbox.x1 and ax.bbox.width > figure.bbox.width / 4
