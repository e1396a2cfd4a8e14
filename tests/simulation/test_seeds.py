import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from klucb import MED, Bandit, trace


@given(st.integers(0, 2**32) | st.integers(0, 2**300), st.integers(0, 10**7 - 1))
def test_a_compiled_policy_is_seeded_as_numpy_would(seed, run):
    policy = MED(1000, rng=np.random.SeedSequence(seed, spawn_key=[run]))
    for arm in trace(Bandit(np.zeros(1000)), MED(), 5, rng=seed, run=run).arms:
        assert policy.select() == arm
        policy.update(arm, 0)
