"""The events that stand for an experiment which 0.2.0 stored."""

import json
from collections.abc import Iterator
from itertools import count, islice

from klucb.serving.experiment.config import Config
from klucb.serving.experiment.native import (
    INHERITED,
    EventType,
    calls_event,
    note_event,
    reward_event,
    visit_event,
)
from klucb.serving.sync.migration.records import OldExperiment

MOST_IN_A_CROWD = 2**32 - 1
EVENTS_A_BODY = 4096


def bodies_of(old: OldExperiment, config: Config) -> Iterator[tuple[bytes, float]]:
    """Each call of `assign` becomes a visitor whose window ended long ago."""
    events = _events(old, config)
    while body := b"".join(islice(events, EVENTS_A_BODY)):
        yield body, 0


def _events(old: OldExperiment, config: Config) -> Iterator[bytes]:
    numbers = {
        item: config.variants.index(item) for item in dict.fromkeys([*old.items, *config.variants])
    }
    totals = {numbers[item]: each for item, each in old.items.items()}
    founders = [
        each for each in sorted(numbers.values()) if not (each in totals and totals[each].dropped)
    ]
    # Workers that were out of touch could drop each other's last. The most rewarded then stayed.
    founders = founders or [max(totals, key=lambda each: (totals[each].reward, each))]
    for note in ["inherited", founders], ["order", list(numbers.values())]:
        yield note_event(json.dumps(note).encode())

    identities = count(1)  # a hash is never so small
    for variant, each in totals.items():
        yield calls_event(variant, round(each.impressions), each.shown)
        unrewarded = each.impressions - sum(size for size, _ in each.ranges.values())
        for size, total in [*each.ranges.values(), (unrewarded, 0)]:
            for start in range(0, round(size), MOST_IN_A_CROWD):
                identity, part = next(identities), min(round(size) - start, MOST_IN_A_CROWD)
                value = min(total / size / config.highs[None], 1)
                yield visit_event(EventType.CROWD, variant, INHERITED, part, 0, identity)
                yield reward_event(0, value, 0, identity, identity)
    # Those who have had their reward are counted above, and must not count again.
    for identity in old.rewarded:
        yield visit_event(EventType.VISITOR, 0, INHERITED, 0, 0, identity)
