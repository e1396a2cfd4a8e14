# What one process does with one name: it issues impressions, and takes their tokens back.
#
# No method waits for anything but the worker's lock, which nobody holds for long.

from libc.string cimport memset

from klucb.formulas.elementary cimport to_bits
from klucb.formulas.variates cimport STRIDE
from klucb.serving.tokens cimport Signer, new_impression, read_token

import os


cdef struct Entropy:
    uint64_t serial
    Stream stream


cdef Entropy draw_entropy() except *:
    cdef Entropy entropy
    cdef bytes data = os.urandom(sizeof(entropy))
    memcpy(&entropy, <char*>data, sizeof(entropy))
    return entropy


cdef class Worker:
    """A subclass writes its events to the outbox, and keeps a replica of the name's data."""

    def __init__(self, Clock clock not None, double window, bint shared):
        self.lock, self.clock, self.window = Lock(), clock, window
        self.outbox = Outbox() if shared else None
        self.serial, self.forks = draw_entropy().serial, forks

    # The replica. All workers get the same calls of `apply` and `written`, in the same order.

    def apply(self, bytes body, double time, bint counts, bint own):
        """Take in the events of a block of this time, or a body of a snapshot.

        They add to the stored data if `counts`. If `own`, they were this worker's, and no longer
        wait for the store.
        """
        raise NotImplementedError

    def written(self, double time, double window):
        """The last bodies were a batch, which a worker with this window sent at this time."""

    @property
    def wants_longer_memory(self):
        """Whether the others should hear of this worker's window, even without any event."""
        return False

    def check(self, bytes body):
        """Raise ValueError if `apply` would. A dead worker's journal may be damaged."""

    def snapshot(self):
        """Pairs of body and time, for `apply`, that add the stored data to any replica."""
        raise NotImplementedError

    @property
    def size(self):
        """About that of a snapshot's bodies, in bytes."""
        raise NotImplementedError

    def begin_load(self):
        """What is applied from now on replaces the stored data."""
        raise NotImplementedError

    def finish_load(self):
        """The replica is whole again. Gives an iterable, whose steps are slices of the work."""
        return ()

    def synced(self, bytes salt):
        """The stored data is the store's at one moment, and this is the name's salt.

        Gives whether that has led to an event.
        """
        return False

    def maintain(self):
        """Do a little of the work that requests should be spared. Gives whether more is left."""
        return False

    cdef int reseed(self, Stream stream) except -1:
        """Draw from this stream from now on, apart from the parent process."""
        return 0

    cdef int drop_unsent(self) except -1:
        """The events that have yet to come back from the store never will as `own`."""
        return 0

    cdef void clock_moved(self, double seconds) noexcept:
        """The clock has been corrected by this much."""

    # The life cycle.

    def adopt(self):
        """Make the worker this process's own. A child leaves its parent the unsent events."""
        if self.forks == forks:
            return
        cdef Entropy entropy = draw_entropy()
        with self.lock:
            if self.forks != forks:
                self.forks, self.started, self.serial = forks, False, entropy.serial
                self.impressions = 0
                memset(self.outcomes, 0, sizeof(self.outcomes))
                if self.outbox is not None:
                    self.outbox.take()
                    self.drop_unsent()
                self.reseed(entropy.stream)

    def start(self):
        """On first use in a process, and on the next if that could not start the syncing."""
        self.adopt()
        if not (self.started or self.closed):
            self.started = self.on_start()

    def close(self):
        self.closed = True

    def detach(self):
        """Go on without the store."""
        with self.lock:
            self.outbox = None
            self.drop_unsent()

    def set_clock(self, double time):
        """Replace this host's idea of the time by the store's."""
        cdef double error
        with self.lock:
            if self.clock.source is None:
                error = time - time_on(self.clock)
                self.clock.offset, self.clock.latest = self.clock.offset + error, time
                self.clock_moved(error)

    # A request.

    cdef int enter(self) except -1:
        """Take the lock for a change. `leave` gives it back."""
        if not self.started or self.forks != forks:
            self.start()
        self.clock.poll()
        if self.lock.acquire():
            self.leave()
            raise RuntimeError("this call interrupts another on the same thread")
        if self.closed:
            self.leave()
            self.check_open()
        return 0

    cdef void leave(self) noexcept:
        self.lock.release()

    cpdef int check_open(self) except -1:
        if self.closed:
            raise ValueError("this recommender or experiment is closed, so it takes no changes")
        return 0

    def sign_with(self, secrets, name):
        cdef tuple signers = tuple([Signer(secret, name) for secret in secrets])
        with self.lock:
            self.signers = signers

    cdef Impression issue(self, object item, double time, Py_ssize_t size):
        """An impression, whose token has room for a payload of this size."""
        self.serial += 1
        self.impressions += 1
        # Processes that resume from one memory image count alike, but not at the same times.
        return new_impression(
            item, self.signers[0], time, self.serial + to_bits(time) * STRIDE, size
        )

    cdef object verify_token(self, object token, Token* verified):
        """Fill in what a genuine token says, and give the owner of its payload; otherwise None."""
        if not isinstance(token, str):
            if token is None or isinstance(token, (int, float)):
                return None
            raise TypeError(f"token must be a str, such as an impression's .token, got {token!r}")
        with self.lock:
            signers = self.signers
        return read_token(str.__str__(token), signers, self.read_old_token, verified)

    cdef bint conclude(self, Outcome outcome) except -1:
        """Count what became of a token, without the lock. Gives whether it was accepted."""
        with cython.critical_section(self):
            self.outcomes[<int>outcome] += 1
        if outcome == FORGED and self.outcomes[<int>FORGED] == 1:
            self.on_forgery()
        return outcome == ACCEPTED

    @property
    def counters(self):
        """Impressions; then rewards accepted, forged, expired, repeated and of removed items."""
        return [self.impressions] + [count for count in self.outcomes[:5]]
