"""Many workers on a faulty store, against a model of a few lines."""

import itertools
import random
from collections import Counter, defaultdict

import pytest
from traffic import lose_reply, stored, sync, table

from klucb import Recommender
from klucb.serving.sync import reader, snapshots


class Model:
    """A change counts if its maker knew of the item's last deletion and of its last reset."""

    def __init__(self):
        self.steps = 0
        self.store = self.newcomer()
        self.changes = []  # item, what was known of it, impressions, rewards
        self.spent = set()

    def newcomer(self):
        """For each item, the steps of its last deletion, and of that or a later reset."""
        return defaultdict(lambda: (0, 0))

    def learn(self, known, item, news):
        known[item] = tuple(map(max, known[item], news))

    def share(self, source, known):
        for item, news in source.items():
            self.learn(known, item, news)

    def forget(self, known, item, delete):
        self.steps += 1
        self.learn(known, item, (self.steps * delete, self.steps))

    def totals(self):
        alive, impressions, rewards = set(), Counter(), Counter()
        for item, known, count, total in self.changes:
            if known[0] == self.store[item][0]:
                alive.add(item)
            if known == self.store[item]:
                impressions[item] += count
                rewards[item] += total
        return {item: (impressions[item], rewards[item]) for item in alive}


@pytest.mark.parametrize("faults", ["none", "replies", "losses"])
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 7, 17, 42])
def test_workers_agree_with_the_model(tmp_path, monkeypatch, seed, faults):
    """The store is lost only when some worker has all of it, so nothing may be missing."""
    monkeypatch.setattr(snapshots, "HURRY", [snapshots.HURRY, -2000][seed % 2])
    monkeypatch.setattr(snapshots, "LEASE", 0)
    monkeypatch.setattr(reader, "MOST_RETIRED", 3)
    rng, model, path, tokens = random.Random(seed), Model(), tmp_path / "db", []
    clock = itertools.count(1e9, 1e-3).__next__  # so that all agree on the order of their calls
    workers = [
        Recommender(store=path, sync_interval=None, journal=False, clock=clock) for _ in range(3)
    ]
    knowledge, backups = [model.newcomer() for _ in workers], [None]

    def synced(number):
        model.share(knowledge[number], model.store)
        model.share(model.store, knowledge[number])

    def sync_all():
        for number in [*range(3)] * 2:
            workers[number].sync()
            synced(number)

    for step in range(300):
        number, item = rng.randrange(3), rng.choice("xyz")
        worker, known = workers[number], knowledge[number]
        action = rng.choice(["show", "reward", "sync"] * 3 + ["learn", "add", "delete", "reset"])
        if action == "show":
            (shown,) = worker.recommend(1, [item], segment=rng.choice([None, "s"]))
            tokens.append((shown.token, item, known[item]))
            model.changes.append((item, known[item], 1, 0))
        elif action == "reward" and tokens:
            token, item, carried = rng.choice(tokens[-5:])
            if worker.reward(token):
                assert all(map(int.__ge__, carried, known[item]))
                model.learn(known, item, carried)
                model.changes.append((item, carried, 0, token not in model.spent))
                model.spent.add(token)
            else:
                assert token in model.spent or not all(map(int.__ge__, carried, known[item]))
        elif action in ("learn", "add"):
            worker.learn([item], [3], [100]) if action == "learn" else worker.add_items([item])
            model.changes.append((item, known[item], *((100, 3) if action == "learn" else (0, 0))))
        elif action in ("delete", "reset"):
            getattr(worker, f"{action}_items")([item])
            model.forget(known, item, action == "delete")
        elif action == "sync":
            if faults == "replies" and rng.random() < 0.3 and not worker.health()["error"]:
                with monkeypatch.context() as patch:
                    lose_reply(worker, patch)
                    try:
                        worker.sync()
                    except ConnectionError as error:
                        assert "lost" in str(error)
            else:
                worker.sync()
            synced(number)
        if faults == "losses" and step % 40 == 39:
            sync_all()
            backups.append(path.read_bytes())
            for _ in range(rng.randint(1, 2)):  # the others sleep through one loss, or two
                backup = rng.choice(backups)
                path.write_bytes(backup) if backup else path.unlink()
                worker.sync()
        if step % 50 == 49:
            sync_all()
            assert [table(each) for each in workers] == [stored(path)] * 3 == [model.totals()] * 3
    for worker in workers:
        assert not worker.health()["warnings"]
        worker.close()


def test_a_token_of_an_item_that_was_deleted_and_added(worker, server):
    a, b = worker(["x"]), worker()
    a.delete_items(["x"]), a.add_items(["x"])
    assert b.reward(a.recommend()[0].token)
    sync(b, a)
    assert table(a) == table(b) == stored(server.url) == {"x": (1, 1)}


@pytest.mark.parametrize("is_known", [True, False])
def test_a_reset_from_before_a_deletion_spares_the_new_item(worker, server, is_known):
    clock = itertools.count(1e9, 1e-3).__next__
    a, b = worker(["x"], clock=clock), worker(clock=clock)
    b.reset_items(["x"])
    assert not is_known or a.reward(b.recommend()[0].token)
    a.delete_items(["x"]), a.learn(["x"], [3], [100])
    token = a.recommend()[0].token
    sync(a, b)
    assert b.reward(token)
    sync(b, a)
    assert table(a) == table(b) == stored(server.url) == {"x": (101, 4)}


@pytest.mark.parametrize("stored_first", [True, False])
def test_a_reset_of_an_item_that_is_unknown_here(worker, server, stored_first):
    a, b = worker(), worker()
    b.recommend(1, ["x"])
    stored_first and b.sync()
    a.reset_items(["x"])
    a.learn(["x"], [30], [1000])
    sync(a, b)
    assert table(a) == table(b) == stored(server.url) == {"x": (1000, 30)}
