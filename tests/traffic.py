"""What the serving tests share."""

import time

from klucb import Store

# Starts a program whose exit or fork must not take a busy machine for a silent store.
PATIENT = """
from klucb.serving.sync import lifecycle, line
line.PATIENCE = lifecycle.FORK_PATIENCE = 60
"""


def rows(stats):
    totals = zip(stats["impressions"].tolist(), stats["rewards"].tolist(), strict=True)
    return dict(zip(stats["item"], totals, strict=True))


def table(recommender, *segment):
    """{item: (impressions, rewards)}"""
    return rows(recommender.stats(*segment))


def show(recommender, item, **options):
    return recommender.recommend(candidates=[item], **options)[0].token


def skip_ahead(recommender, seconds):
    """Move a worker's clock. Others follow when they read what it then writes."""
    clock = recommender._worker.clock
    clock.follow(clock.now() + seconds)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def sync(*workers):
    """Let each hear of all the others' changes."""
    for worker in workers * 2:
        worker.sync()


def stored(place, name="default", segment=None):
    """The same table, of what a store holds."""
    return rows(Store(place).stats(name, segment))


def recovered(place, name="default"):
    """The same, once the journals of dead workers have been sent."""
    Store(place).flush()
    return stored(place, name)


def intercept(service, monkeypatch, after):
    """Run `after(replies)` between the store's commit and the worker's hearing of it."""
    store = service._link.line.store
    exchange = store.exchange
    monkeypatch.setattr(store, "exchange", lambda requests: after(exchange(requests)))


def lose_reply(service, monkeypatch):
    """The next time that the store takes pages, the worker does not hear of it."""
    store = service._link.line.store
    exchange = store.exchange

    def losing(requests):
        replies = exchange(requests)
        if any(request.pages for request in requests):
            monkeypatch.setattr(store, "exchange", exchange)
            raise ConnectionError("the reply was lost")
        return replies

    monkeypatch.setattr(store, "exchange", losing)
