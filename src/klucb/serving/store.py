"""Looking after a store from outside its workers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, cast

from klucb._input.native import as_list
from klucb.families import recognise
from klucb.inference.report import Report
from klucb.policies import PooledKLUCB
from klucb.serving.experiment.config import Config
from klucb.serving.experiment.replica import Replica
from klucb.serving.experiment.stats import stats as experiment_stats
from klucb.serving.items import MOST, Item, Segment, as_segment
from klucb.serving.ranking.native import Recommending
from klucb.serving.service import Duration, as_seconds
from klucb.serving.stats import Stats, stats
from klucb.serving.stores import Place, locate
from klucb.serving.stores.backend import Backend, digest
from klucb.serving.sync.folder import Folder, JournalPlace, checked_place
from klucb.serving.sync.follower import Follower, Progress, read_header
from klucb.serving.sync.header import Header
from klucb.serving.sync.line import Occasion
from klucb.serving.sync.link import Link
from klucb.serving.sync.migration import rows, upgrade
from klucb.serving.sync.session import Session
from klucb.serving.sync.snapshots import LEASE, append_snapshot
from klucb.serving.worker.native import Clock, Worker


class Store:
    """The names in a store. It needs none of their settings, and reading creates nothing.

    Every method can be used while workers run.

    Parameters
    ----------
    place
        A path, a URL or a redis-py client, as `Recommender(store=)` takes.
    journal
        Where `flush` and `delete` look for journals, as `Recommender(journal=)` takes.
    """

    def __init__(self, place: Place, *, journal: JournalPlace = True) -> None:
        self._journal = checked_place(journal)
        self._key, self._connect = locate(place)
        self._label = repr(self._connect())

    def __repr__(self) -> str:
        return f"<Store {self._label}>"

    def names(self) -> list[str]:
        """The names of its recommenders and experiments, in order."""
        with self._open() as store:
            return sorted(store.names())

    def settings(self, name: str) -> dict[str, Any]:
        """What a name's workers must agree on, such as `kind`, `family` and `half_life`."""
        with self._open() as store:
            header = _header(store, name)
        return {"kind": header.setting("kind")} | header.settings

    def stats(self, name: str, segment: Segment = None) -> Stats[Item]:
        """The columns of `Recommender.stats`, for what has been synced.

        A store does not know its workers' policy, so `estimate` and `index` are the default's.
        For an experiment, the columns are those of `Experiment.stats`.
        """
        segment = as_segment(segment)
        with self._open() as store:
            follower = _load(store, name)
        if isinstance(worker := follower.worker, Replica):
            if segment is not None:
                raise ValueError(f"{name!r} is an experiment, which has no segments")
            worker.look_on()
            return experiment_stats(worker)
        return stats(cast(Recommending, worker), segment, follower.header.weighted)

    def report(
        self, name: str, control: Item | None = None, metric: str | None = None
    ) -> Report[Item]:
        """What `Experiment.report` gives, for what has been synced."""
        with self._open() as store:
            if _header(store, name).setting("kind") != "experiment":
                raise ValueError(f"{name!r} is not an experiment, so it has no report")
            replica = cast(Replica, _load(store, name).worker)
        replica.look_on()
        return replica.report(control, metric)

    def flush(self) -> list[str]:
        """Send what this user's dead workers have left in journals on this host.

        Gives the names that had any. A running or starting worker does the same for its own name.
        """
        if not self._journal:
            return []
        sessions = []
        with self._open() as store:
            for name in self._orphaned(store, store.names()):
                header = _header(store, name)
                if upgrade.is_complete(header):  # or else only a worker knows its settings
                    worker = _worker(store, name, header)
                    own = Header(settings=_as_workers_give(header.settings, worker))
                    sessions.append(Session(worker, name, own, None, None, self._journal))
        for session in sessions:
            link = Link.join(self._key, self._connect, session)
            try:
                link.sync(session, Occasion.LAST)
            finally:
                link.leave(session)
        return [session.name for session in sessions]

    def delete(self, name: str) -> None:
        """Free all that a name holds. Its running workers stop syncing, and say so.

        What its dead workers have left in journals goes too: on this host now, and on another when
        any worker of this store next starts there.
        """
        with self._open() as store:
            _text(store, name)
        with self._open(creates=True) as store:
            store.dismiss_workers(name)
            rows.drop_rows(store, name)
            store.free(name)
            store.dismiss_workers(name)  # one that has started meanwhile would put it all back
            self._orphaned(store, [])

    def copy(
        self,
        destination: "Store | Place",
        names: Iterable[str] | str | None = None,
        *,
        overwrite: bool = False,
        half_life: Duration | Literal["same"] | None = "same",
    ) -> list[str]:
        """Copy names, by default all, to another store. Gives the names.

        After a `flush`, it copies all that was synced. Unless `overwrite`, nothing is copied if the
        destination has one of the names. `half_life` gives copied recommenders another.
        """
        other = destination if isinstance(destination, Store) else Store(destination)
        if half_life is not None and half_life != "same":
            half_life = as_seconds(half_life, "half_life")
        if names is None or isinstance(names, str):
            names = self.names() if names is None else [names]
        wanted = list(dict.fromkeys(as_list(names, "names", MOST)))
        self.flush()
        with self._open() as source, other._open(creates=True) as target:
            for name in wanted:
                text, present = _text(source, name), target.look(name).header
                # A store can have several addresses. No copy has the header of its original.
                if self._key == other._key or (present == text and _header(source, name).born):
                    raise ValueError(f"cannot copy the store {source} on to itself")
                if present and not overwrite:
                    raise ValueError(f"the store {target} already has {name!r}; nothing was copied")
            for name in wanted:
                follower = _load(source, name)
                header = follower.header
                if half_life != "same" and header.setting("kind") == "recommender":
                    header = replace(header, settings=header.settings | {"half_life": half_life})
                _write(target, header, follower, overwrite)
        return wanted

    @contextmanager
    def _open(self, creates: bool = False) -> Iterator[Backend]:
        store = self._connect()
        store.creates = creates
        try:
            yield store
        finally:
            store.close()

    def _orphaned(self, store: Backend, names: list[str]) -> list[str]:
        """Those of these names that are in dead workers' journals. Deleted ones are removed."""
        if not self._journal:
            return []
        folder, found = Folder(store, self._journal), set[str]()
        by_label = {bytes.fromhex(digest(name)): name for name in names}
        try:
            for batch in folder.orphans(by_label, thorough=True):
                found.add(by_label[batch[0].label.name])
                folder.abandon()
        finally:
            folder.abandon()
        return sorted(found)


def _text(store: Backend, name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, got {name!r}")
    if (text := store.look(name).header) is None:
        raise store.lacks(name)
    return text


def _header(store: Backend, name: str) -> Header:
    return read_header(store, name, _text(store, name))


def _worker(store: Backend, name: str, header: Header) -> Worker:
    """One that serves nobody, to hold a name's data."""
    with store.reading(name):
        if header.setting("kind") == "experiment":
            return Replica(Config.from_header(header.settings), Clock(), False)
        template = PooledKLUCB(family=recognise(header.settings["family"]))
        half_life, count = header.setting("half_life"), header.setting("count")
        half_life = half_life and as_seconds(half_life, "half_life")
        return Recommending(template, Clock(), 0, False, half_life, count, None)


def _as_workers_give(settings: dict[str, Any], worker: Worker) -> dict[str, Any]:
    """A journal has their hash. An experiment from an earlier layout lists other ones."""
    keys = worker.config.to_header() if isinstance(worker, Replica) else settings
    return {key: settings.get(key) for key in keys}


def _load(store: Backend, name: str) -> Follower:
    """All that a name holds now."""
    header = _header(store, name)
    follower = Follower(name, _worker(store, name, header), header)
    while follower.follow(store, store.exchange_one(follower.query())) is not Progress.LEVEL:
        if follower.header.settings != header.settings:  # it has been overwritten meanwhile
            return _load(store, name)
    return follower


def _write(store: Backend, source: Header, follower: Follower, overwrite: bool) -> None:
    """Make a name of a replica. Until that is whole, what the name held stays in force."""
    name, found = follower.name, store.look(follower.name)
    empty = replace(source, snapshot=0, size=0, resume=0, floor=0, restored=0, missing=0)
    empty = replace(empty, lease=[], old=[])
    former, text = empty, found.header if overwrite else None
    if text:
        store.dismiss_workers(name)
        with suppress(ValueError):  # a damaged name can be overwritten too
            former = read_header(store, name, text)
    restored = max(source.restored, former.restored + 1)  # a worker that starts meanwhile reloads
    interim = replace(former, lease=[found.time + LEASE, restored])
    if not store.swap(name, text, interim.text()):
        raise ValueError(f"a worker has just changed {name!r} in the store {store}")
    try:
        last = store.look(name).last if text else 0
        written = append_snapshot(store, follower, interim)
        new = written and replace(empty, snapshot=written.snapshot, size=written.size)
        new = new and replace(new, resume=last, floor=last, restored=restored)
        if not (new and store.swap(name, interim.text(), new.text())):
            raise ValueError(f"a worker changed {name!r} in the store {store} during the copy")
    except BaseException:
        if text is None:
            store.free(name)
        raise
    store.trim_all(name, last)
    rows.drop_rows(store, name)
