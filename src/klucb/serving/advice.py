"""Warnings of settings that cost a recommender rewards."""

import logging
import math

from klucb.serving.ranking.native import Recommending

logger = logging.getLogger("klucb")

LEAST_EXPIRED = 3  # fewer may be old links
SETTLED = 3  # half-lives, after which the rewards that are kept hardly grow


class Advice:
    """One name's warnings. Each kind is logged once, when it first applies."""

    def __init__(self, name: str) -> None:
        self._name, self._logged = name, set[object]()

    def review(self, worker: Recommending) -> list[str]:
        """Those that apply now."""
        warnings = []
        for check in _expired_rewards, _short_half_life:
            if warning := check(worker):
                warnings.append(warning)
                if check not in self._logged:
                    self._logged.add(check)
                    logger.warning("%r: %s", self._name, warning)
        return warnings


def _expired_rewards(worker: Recommending) -> str | None:
    _, accepted, _, expired, _, _ = worker.counters
    if expired < LEAST_EXPIRED or 20 * expired <= accepted + expired:
        return None
    return (
        f"{expired:,} of {accepted + expired:,} rewards have expired, as they came after the "
        f"reward_window of {worker.reward_window:,.0f} seconds; give a longer one"
    )


def _short_half_life(worker: Recommending) -> str | None:
    half_lives, rewards, items = worker.evidence()
    needed = 40 * math.sqrt(items)  # with fewer, steady traffic loses over an eighth of its rewards
    if half_lives < SETTLED or items < 2 or rewards >= needed:
        return None
    return (
        f"the half_life of {1 / worker.ledger.rate:,.6g} seconds keeps about {rewards:,.0f} "
        f"rewards, too few to tell {items:,} items apart; give one that keeps at least "
        f"{needed:,.0f}, or none"
    )
