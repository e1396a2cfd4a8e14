import io

import numpy as np
import pytest
from scipy import stats

from klucb import IMED, KLUCB, Bandit, simulate

NAMES = ["_<b>$\\x$", "IMED"]


@pytest.fixture(scope="module")
def result():
    return simulate(
        Bandit([0.5, 0.6]), dict(zip(NAMES, [KLUCB(), IMED()], strict=True)), 999, rng=0
    )


def test_summary(result):
    final, pulls = result.regret["IMED"][:, -1], result.pulls["IMED"]
    assert {name: column[1] for name, column in result.summary().items()} == pytest.approx(
        {
            "policy": "IMED",
            "mean": final.mean(),
            "stderr": stats.sem(final),
            "q05": np.percentile(final, 5),
            "median": np.median(final),
            "q95": np.percentile(final, 95),
            "best_arm_share": pulls[:, 1].mean() / 999,
        }
    )
    assert pytest.importorskip("pandas").DataFrame(result.summary()).shape == (2, 7)


def test_tables_keep_names_as_text(result):
    _, heading, *rows = str(result).splitlines()
    assert [row.split()[0] for row in rows] == NAMES
    assert {len(row) for row in rows} == {len(heading)}
    assert f"{result.summary()['mean'][1]:.2f}" in rows[1]
    assert "<td>_&lt;b&gt;$\\x$</td>" in result._repr_html_()


def test_plot(result):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = figure.subplots()
    assert result.plot(ax) is ax
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == NAMES
    np.testing.assert_allclose(ax.lines[1].get_ydata(), result.regret["IMED"].mean(axis=0))
    np.testing.assert_allclose(ax.lines[2].get_ydata(), result.lai_robbins * np.log(result.times))
