"""One process's copy of an experiment: its facts, its decisions, and what follows from them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from klucb.inference import verdict
from klucb.inference.native import Tally
from klucb.inference.report import Facts, Metric, Report, make_report
from klucb.inference.verdict import Reason
from klucb.serving.experiment.allocation import Allocation
from klucb.serving.experiment.config import Config
from klucb.serving.experiment.inherited import bodies_of
from klucb.serving.experiment.native import INHERITED, Assigner, History, calls_event, note_event
from klucb.serving.sync.migration.records import OldExperiment, item_of
from klucb.serving.worker.native import Clock
from klucb.serving.worker.waiting import pause

SLICE = 4096  # visitors under one hold of the lock
FEW = 16  # contenders
DECISIONS = "shares", "drop", "finish"


class Replica(Assigner):
    """What is not about one visitor is a note: a JSON list that begins with its kind.

    Decisions take effect in the order of their times, so workers that know the same notes agree.
    """

    def __init__(self, config: Config, clock: Clock, shared: bool, rng: Any = None) -> None:
        self.config = config
        self.splits: dict[int, tuple[float, ...]] = {}
        seed = np.random.default_rng(rng).integers(2**64, size=2, dtype=np.uint64).tolist()
        highs = tuple(config.highs.values())
        super().__init__(clock, shared, config.variants, highs, config.windows, self.splits, seed)
        self.notes: dict[bytes, Any] = {}
        self._unconfirmed: set[bytes] = set()  # notes that the store may have lost
        self._decisions: list[Any] = []
        self._founders = list(range(len(config.shares)))
        self._horizon = 0.0  # windows that end after this are not finished
        self.news_at = self.judge_at = 1
        self._replay([], from_start=True)

    # Notes.

    def read_notes(self, texts: list[bytes]) -> None:
        """The caller holds the lock."""
        self._unconfirmed.difference_update(texts)
        fresh = {text: json.loads(text) for text in texts if text not in self.notes}
        self.notes |= fresh
        decisions, starts_over = list(self._decisions), False
        for kind, *fields in fresh.values():
            if kind == "split":
                self.splits[fields[0]] = tuple(fields[1])
            elif kind == "inherited":
                self._founders, self.inherited, starts_over = fields[0], True, True
                self.splits[INHERITED] = Allocation(self.config.shares, self._founders).shares
            elif kind in DECISIONS:
                decisions.append((fields[0], kind, fields[1]))
        decisions.sort()
        if starts_over or decisions != self._decisions:
            self._replay(
                decisions, starts_over or decisions[: len(self._decisions)] != self._decisions
            )

    def _replay(self, decisions: list[Any], from_start: bool) -> None:
        """Carry out the decisions that come after those already taken, or all of them."""
        if from_start:
            self.allocation, self._decisions = Allocation(self.config.shares, self._founders), []
            routers, times = [self.allocation.router()], list[float]()
        else:
            routers, times = list(self.visitors.history.routers), list(self.visitors.history.times)
        fresh, self._decisions = decisions[len(self._decisions) :], decisions
        for time, kind, choice in fresh:
            if kind == "shares":
                self.allocation.set_shares(choice)
            elif kind == "drop":
                self.allocation.drop({variant: Reason(reason) for variant, reason in choice})
            else:
                self.allocation.finish(choice)
            if self.allocation.shares != routers[-1].shares:
                routers.append(self.allocation.router())
                times.append(time)
        history = History(tuple(routers), tuple(times), self.splits)
        self.visitors.follow(history, 0 if from_start else fresh[0][0])
        self.route_by(routers[-1])
        dropped = self.allocation.dropped
        self.contenders = [each for each in self.config.design.variants if each not in dropped]

    def write_note(self, *fields: Any) -> None:
        """Tell the store, unless it knows. The caller holds the lock."""
        if (text := json.dumps(fields).encode()) not in self.notes:
            self.send(note_event(text))
            self.read_notes([text])

    def decide(self, kind: str, choice: Any) -> None:
        """It comes after all the decisions that are known here, whatever the clocks say."""
        time = self.clock.now()
        with self.lock:
            latest = self._decisions[-1][0] if self._decisions else 0
            self.write_note(kind, max(time, latest + 1e-4), choice)

    def announce(self) -> None:
        """Before the first assignment under a split."""
        self.write_note("order", list(self.config.design.variants))
        self.write_note("split", self.router.split, self.router.shares)
        self.announced = True

    def look_on(self) -> None:
        """For a reader outside the workers: take the first one's control, and finish visitors."""
        # Workers may have a clock of their own.
        self.finish_visitors(max(self.clock.now(), *(last for _, last, *_ in self.calls())))
        for order in [note[1] for note in self.notes.values() if note[0] == "order"][:1]:
            variants = {number: self.config.design.variants[number] for number in order}
            design = replace(self.config.design, variants=variants, control=order[0])
            self.config = replace(self.config, design=design)

    # The log.

    @property
    def size(self) -> int:
        return self.visitors.size + sum(map(len, self.notes))

    def snapshot(self) -> Iterator[tuple[bytes, float]]:
        with self.lock:
            events = [note_event(text) for text in self.notes]
            for variant, (calls, last, *_) in enumerate(self.calls()):
                events.append(calls_event(variant, int(calls), last))
        yield b"".join(events), 0
        for start in range(0, len(self.visitors), SLICE):
            with self.lock:
                events = self.visitors.events(start, start + SLICE)
            yield b"".join(events), 0

    def inherit(self, old: OldExperiment) -> Iterator[tuple[bytes, float]]:
        """The bodies that stand for what 0.2.0 stored."""
        return bodies_of(old, self.config)

    def item_of_old_token(self, payload: bytes) -> Any:
        return item_of(payload)

    def begin_load(self) -> None:
        super().begin_load()
        with self.lock:
            self._unconfirmed = set(self.notes)

    def synced(self, salt: bytes) -> bool:
        with self.lock:
            self.salt, lost, self._unconfirmed = salt, self._unconfirmed, set()
            for text in lost:
                self.send(note_event(text))
        self.finish_visitors(self.clock.now())
        return self.judge() or bool(lost)

    # Conclusions.

    def catch_up(self) -> None:
        """With a store, only a sync shows that all the rewards of a window are in."""
        self.start()
        if self.is_stale():
            self.finish_visitors(self.clock.now())
            self.judge()

    def finish_visitors(self, time: float = 0) -> None:
        """Tally those whose windows have ended by this time, or by the latest one so far."""
        self._horizon = max(time, self._horizon)
        while True:
            with self.lock:
                if not self.visitors.settle(self._horizon, SLICE):
                    return
            pause()

    def judge(self) -> bool:
        """Drop what the finished outcomes rule out. Gives whether there was any such."""
        with self.lock:
            changes, contenders = self.visitors.changes, self.contenders
            if changes < self.news_at:
                return False
            # Judging takes time in proportion to the contenders, so many wait for more news.
            self.news_at = changes + 1 + 4 * max(len(contenders) - FEW, 0)
            self.judge_at = self.news_at + changes // 256
            if not (self.config.drop and len(contenders) > 1):
                return False
            outcomes = self.visitors.tallies[self.chosen_window()][0].copy()
            arrivals = self.visitors.arrivals.copy()
        dropped = verdict.drops(self.config.design, outcomes, contenders)
        if not dropped or verdict.is_mismatched(arrivals):
            return False
        self.decide("drop", list(dropped.items()))
        return True

    def chosen_window(self) -> int:
        """Its number. The caller holds the lock."""
        return verdict.choose_window([tallies[0] for tallies in self.visitors.tallies], INHERITED)

    def longer_window(self) -> tuple[float, float | None]:
        """The seconds of the chosen window; and of a longer one, if the rewards call for that."""
        tallies, windows = [each[0] for each in self.visitors.tallies], self.config.windows
        with self.lock:
            chosen = self.chosen_window()
            longer = verdict.longer_window(tallies, chosen, INHERITED)
        return windows[chosen], None if longer is None else windows[longer]

    def report(self, control: Any = None, metric: str | None = None) -> Report[Any]:
        """See `Experiment.report`."""
        config, number = self.config, self.config.number_of_metric(metric)
        base = config.design.control
        if control is not None:
            base = config.number_of_variant(control, "control")
        self.finish_visitors()
        with self.lock:
            window, dropped = self.chosen_window(), dict(self.allocation.dropped)
            outcomes, shown = (self.visitors.tallies[window][at].copy() for at in (0, number))
            arrivals: Tally = self.visitors.arrivals.copy()
            visitors = self.visitors.count + sum(crowd for *_, crowd in self.calls())
            seconds, longer = self.longer_window()
        pending = round(visitors - outcomes.sums().visitors.sum())
        facts = Facts(outcomes, verdict.is_mismatched(arrivals), dropped, seconds, pending, longer)
        return make_report(config.design, facts, Metric(metric, config.highs[metric], shown), base)
