"""Whatever workers do to a catalogue, in whatever order, they end up agreeing with the store."""

import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from traffic import stored, sync, table

from klucb import Recommender
from klucb.serving.sync import snapshots

CHANGES = ["add", "remove", "reset", "delete", "delete"]
ACTIONS = [*CHANGES, *["show", "reward", "sync", "sync"] * 2, "learn", "restart", "wipe"]
STEPS = st.lists(
    st.tuples(st.sampled_from(ACTIONS), st.integers(0, 2), st.sampled_from("xy")),
    min_size=15,
    max_size=40,
)


def steps(text):
    return [(word[1:-1], "ABC".index(word[0]), word[-1]) for word in text.split()]


@pytest.mark.parametrize("slack", [snapshots.SLACK, -(10**9)], ids=["log", "snapshots"])
@settings(max_examples=12)
@given(STEPS)
@example(steps("Bdeletey Bshowy Aresety Asyncy Bsyncy"))
@example(steps("Bdeletey Bsyncy Aresety Csyncy Cshowy"))
@example(steps("Cdeletey Csyncy Asyncy Ashowy Brewardy"))
@example(steps("Adeletex Aresetx Ashowx"))
@example(steps("Adeletex Asyncx Awipex"))
@example(steps("Bdeletey Ashowy Bsyncx Cwipex Asyncx Awipex"))
def test_workers_agree(slack, actions):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.multiple(snapshots, SLACK=slack, HURRY=slack),
    ):
        path, tokens = Path(folder, "db"), [""]
        workers = [Recommender(["x", "y"], store=path, sync_interval=None) for _ in range(3)]
        for action, number, item in actions:
            worker = workers[number]
            if action in CHANGES:
                getattr(worker, f"{action}_items")([item])
            elif action == "show":
                tokens += [shown.token for shown in worker.recommend(1, [item], segment=number)]
            elif action == "reward":
                worker.reward(tokens[-1 if item == "y" else len(tokens) // 2])
            elif action == "learn":
                worker.learn([item], [1], [10], key=item)
            elif action == "restart":
                worker.close()
                workers[number] = Recommender(store=path, sync_interval=None)
            else:
                worker.sync() if action == "sync" else path.unlink(missing_ok=True)
        sync(*workers * 2)
        before = stored(path)
        assert [table(worker) for worker in workers] == [before] * 3

        for worker in workers:  # and none is left talking to itself
            worker.learn(list(before), [0] * len(before))
            worker.close()
        assert stored(path) == {item: (n + 3, clicks) for item, (n, clicks) in before.items()}
