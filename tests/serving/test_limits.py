"""The limit on segments, and the letters of a token."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import show, skip_ahead, table

from klucb import Recommender

MOST = 100_000


@pytest.mark.parametrize("emptied", ["delete_items", "reset_items", "faded"])
def test_a_segment_too_many_is_served_without_and_empty_ones_are_freed(emptied):
    recommender = Recommender(half_life=1e6 if emptied == "faded" else None, sync_interval=None)
    for segment in range(MOST):
        recommender.recommend(1, ["x"], segment=segment)
    assert recommender.reward(show(recommender, "y", segment="one more"))
    show(recommender, "y", segment=7)
    assert recommender.health()["unsegmented"] == 1
    assert table(recommender)["y"] == pytest.approx((2, 1), rel=1e-3)
    assert table(recommender, "one more")["y"] == (0, 0)
    with pytest.raises(ValueError, match="100,000 segments"):
        recommender.learn(["y"], [1], segment="one more")

    skip_ahead(recommender, 1e8) if emptied == "faded" else getattr(recommender, emptied)(["x"])
    for segment in range(-1000, 0):
        show(recommender, "y", segment=segment)
    assert recommender.health()["unsegmented"] == 1
    assert table(recommender, -5)["y"] == pytest.approx((1, 0), rel=1e-3)
    assert table(recommender, 5)["y"] == (0, 0)
    assert table(recommender, 7)["y"] == pytest.approx(
        (0 if emptied == "faded" else 1, 0), abs=1e-9
    )


@given(st.text(max_size=12) | st.integers())
def test_a_token_begins_and_ends_with_a_letter_or_a_digit(item):
    recommender = Recommender([item])
    for _ in range(50):
        token = recommender.recommend()[0].token
        assert token[0].isalnum()
        assert token[-1].isalnum()
