import numpy as np
import pytest

from klucb import Experiment


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def tester(server, clock):
    """Makes experiments on one store and one clock, which sync only when told to."""
    made, rng = [], np.random.default_rng(0)

    def make(variants="abc", **options):
        options = {"store": server.url, "sync_interval": None, "clock": clock, "rng": rng} | options
        made.append(
            Experiment(list(variants) if isinstance(variants, str) else variants, **options)
        )
        return made[-1]

    yield make
    for test in made:
        test.close()
