"""Keeps a desk in step with its store, and its view in step with the half-life."""

import json
import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

from klucb._version import check_format
from klucb.serving import lifecycle
from klucb.serving.desk import Desk
from klucb.serving.items import Item, cell_name, spell
from klucb.serving.store import LAYOUT_VERSION, Reply, Request, Store, pages

logger = logging.getLogger("klucb")

STALE = 1 / 32  # half-lives: the view's counts are then 2% too high
ROWS_AT_ONCE, ARMS_AT_ONCE = 128, 4096  # under one hold of the desk's lock

Lesson = dict[tuple[Item, int], list[float]]


class Syncer:
    """A batch that was sent but not answered is sent again, unchanged, until it is."""

    def __init__(
        self,
        desk: Desk,
        store: Store | None,
        name: str,
        secret: bytes | None,
        settings: dict[str, Any],
        interval: float | None,
    ) -> None:
        self.desk, self.store, self.name, self.interval = desk, store, name, interval
        self.half_life: float = settings["half_life"] or 0
        self.settings = json.dumps({"layout": LAYOUT_VERSION, **settings})
        self.key = "" if secret else secrets.token_hex(32)
        desk.use_key(secret or self.key.encode(), name)
        self.cursor = 0
        self.lessons: set[str] = set()  # with no store
        self.abandoned = False
        self._begin()

    def _begin(self) -> None:
        """Everything that a process has to itself."""
        self.worker, self.answered = secrets.token_hex(12), 0
        self.unanswered: list[str] | None = None
        self.lock, self.view_lock = threading.RLock(), threading.Lock()
        self.starting, self.stopping = threading.Lock(), threading.Event()
        self.started = self.failing = False

    def open(self, items: list[Item], may_be_down: bool) -> None:
        """Read the store, then tell it of those items that it lacks."""
        with suppress(ConnectionError) if may_be_down else nullcontext():
            try:
                self.sync()
            finally:
                self.desk.enrol_all(items)
            if self.desk.has_unsent:
                self.sync()

    def start(self) -> None:
        """On first use in a process."""
        with self.starting:
            if not self.started:
                lifecycle.flush_when_process_ends()
                if self.interval is not None and self.store:
                    self._repeat(self.try_sync, self.interval)
                if self.interval is not None and self.half_life:
                    self._repeat(self.fade, max(min(self.half_life * STALE / 2, 60), 0.005))
                self.started = True

    def _repeat(self, job: Callable[[], object], period: float) -> None:
        def loop() -> None:
            while not self.stopping.wait(min(period, threading.TIMEOUT_MAX)):
                if self.abandoned:
                    self.close()
                else:
                    job()

        threading.Thread(target=loop, name=f"klucb-{job.__name__}", daemon=True).start()

    def fade(self) -> None:
        """Renew the view if it is stale, and nobody else is doing so."""
        if self.desk.staleness > STALE and self.view_lock.acquire(blocking=False):
            try:
                self._renew_view()
            finally:
                self.view_lock.release()

    def _renew_view(self) -> None:
        for _ in self.desk.renew_view(ARMS_AT_ONCE):
            time.sleep(0)  # let requests in

    def try_sync(self) -> bool:
        """Sync, and log a failure once instead of raising it."""
        try:
            self.sync()
        except ConnectionError:
            return False
        except Exception:
            if not self.failing:
                logger.exception("recommender %r cannot sync", self.name)
            self.failing = True
            return False
        return True

    def sync(self) -> None:
        """Send all that has happened so far, and take in what others have sent."""
        if self.store:
            with self.lock:
                if self.unanswered is not None:
                    self._exchange()
                if self._exchange().whole and self.desk.has_unsent:
                    self._exchange()
        self.fade()

    def learn_once(self, key: str, lesson: Lesson) -> bool:
        """Apply the lesson unless one with this key has been."""
        with self.lock:
            if not self.store:
                if key in self.lessons:
                    return False
                self.desk.learn(lesson)
                self.lessons.add(key)
                return True
            self.sync()  # which also reads the store's clock
            now = self.desk.now()
            entries = (
                (cell_name(spell(item), number), count, total, now, 0, "", 0)
                for (item, number), (count, total) in lesson.items()
            )
            return self._exchange(lesson_key=json.dumps(key), lesson=pages(entries)).learned

    def _exchange(self, **lesson: Any) -> Reply:
        assert self.store
        if self.unanswered is None:
            self.unanswered = pages(self.desk.take())
        request = Request(
            settings=self.settings,
            key=self.key,
            half_life=self.half_life,
            worker=self.worker,
            number=self.answered + 1,
            batch=self.unanswered,
            cursor=self.cursor,
            **lesson,
        )
        asked = time.time()
        try:
            reply = self.store.exchange(request)
        except ConnectionError as error:
            if not self.failing:
                logger.warning("recommender %r keeps its changes for later: %s", self.name, error)
            self.failing = True
            raise
        self._check_settings(reply.settings)
        if self.failing:
            logger.warning("recommender %r is syncing with %s again", self.name, self.store)
        # The store read its clock between these two moments.
        self.desk.offset = min(max(self.desk.offset, reply.time - time.time()), reply.time - asked)
        if self.key and self.key != reply.key:
            self.desk.use_key(reply.key.encode(), self.name)
            self.key = reply.key
        self._take_in(reply)
        self.answered, self.unanswered, self.cursor = request.number, None, reply.cursor
        self.failing = False
        return reply

    def _check_settings(self, stored: str) -> None:
        if stored != self.settings:
            theirs, ours = json.loads(stored), json.loads(self.settings)
            try:
                check_format(theirs["layout"], LAYOUT_VERSION)
            except ValueError as error:
                raise ValueError(f"cannot use the store {self.store}: {error}") from None
            field = "family" if theirs["family"] != ours["family"] else "half_life"
            raise ValueError(
                f"the store {self.store} holds {self.name!r} with {field} {theirs[field]}, "
                f"not {ours[field]}; use another name to start afresh"
            )

    def _take_in(self, reply: Reply) -> None:
        received: set[int] = set()
        for page in reply.cells:
            rows = json.loads(page)
            for start in range(0, len(rows), ROWS_AT_ONCE):
                received.update(self.desk.accept(rows[start : start + ROWS_AT_ONCE]))
        if not reply.whole:
            return
        if self.answered:
            logger.warning(
                "the store %s was emptied or rolled back; recommender %r goes on from there",
                self.store,
                self.name,
            )
        start = 0
        while self.desk.start_over(received, start, start + ARMS_AT_ONCE):
            start += ARMS_AT_ONCE
        with self.view_lock:
            self._renew_view()

    def close(self) -> None:
        """Stop and flush. If the store is down, the changes wait for another try, or the exit."""
        self.desk.close()
        self.stopping.set()
        with self.lock:
            if self.has_unsent() and not self.try_sync():
                logger.error("recommender %r could not flush to %s", self.name, self.store)
                return
            if self.store:
                self.store.release()
        lifecycle.forget(self)

    def has_unsent(self) -> bool:
        return self.desk.has_unsent or bool(self.unanswered)

    def abandon(self) -> None:
        """The recommender is garbage. This can run anywhere, so it takes no lock."""
        self.abandoned = True
        if not self.has_unsent():
            lifecycle.forget(self)

    def before_fork(self) -> None:
        if self.store:
            self.store.before_fork()
        self.desk.before_fork()

    def after_fork(self, in_child: bool) -> None:
        self.desk.after_fork(in_child)
        if self.store:
            self.store.after_fork()
        if in_child:
            self._begin()
