import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from players import Fixed

from klucb import MED, Bandit, Gaussian, trace
from klucb.simulation import rewards


@given(st.integers(0, 2**32) | st.integers(0, 2**300), st.integers(0, 10**7 - 1))
def test_a_compiled_policy_is_seeded_as_numpy_would(seed, run):
    policy = MED(1000, rng=np.random.SeedSequence(seed, spawn_key=[run]))
    for arm in trace(Bandit(np.zeros(1000)), MED(), 5, rng=seed, run=run).arms:
        assert policy.select() == arm
        policy.update(arm, 0)


def test_normals_are_numpys_to_the_bit():
    quick, numpys = (Bandit([0.3], Gaussian(variance=2)) for _ in range(2))
    numpys._kind.source = rewards.Members(numpys.family, numpys.means)
    draws = [trace(bandit, Fixed(0), 200_000, rng=0).rewards for bandit in (quick, numpys)]
    assert np.array_equal(*draws)
