"""The plot of a recommender fits the room that it is given."""

import itertools

import pytest

from klucb import Recommender

agg = pytest.importorskip("matplotlib.backends.backend_agg")
Figure = pytest.importorskip("matplotlib.figure").Figure


@pytest.mark.filterwarnings("error:constrained_layout")
@pytest.mark.parametrize("inches", [(3.3, 2.8), (6.4, 4.8), (7.5, 7.4)])
def test_nothing_is_cut_off_and_no_rows_overlap(inches):
    recommender = Recommender()
    recommender.learn([f"{n} is a long headline " * 3 for n in range(30)], range(30), [1000] * 30)
    figure = Figure(inches, layout="constrained")
    ax = recommender.plot(figure.subplots())
    agg.FigureCanvasAgg(figure).draw()
    assert all(figure.bbox.contains(*corner) for corner in ax.get_tightbbox().corners())
    labels = [label.get_window_extent().padded(-1) for label in ax.get_yticklabels()]
    assert len(labels) >= 8
    assert not any(above.overlaps(below) for above, below in itertools.pairwise(labels))
