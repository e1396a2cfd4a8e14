# A `Window` under `Bounded`, where the model needs each arm's sample and not only its sums.
#
# A compressed sample cannot give a value back. So, in the old part of the ring, every so many of an
# arm's entries have a checkpoint: the compressed sample from there to the split. What is left of an
# arm is then a few entries, a checkpoint and its recent sample, however long the window.

cdef enum:
    STRIDE = 16  # an arm's entries from one checkpoint to the next
    NONE = -1


# What an entry of the old part knows of its arm's later ones.
cdef struct WindowLink:
    int64_t next  # the number of the next, or NONE if the checkpoint follows
    Py_ssize_t checkpoint  # the first one after it, or NONE
    Py_ssize_t run  # the entries from this one to that


cdef struct Track:
    Support recent
    WindowLink link  # while the old part is summarised, that of the entry to come


@cython.final
@cython.internal
cdef class SampleRing(Ring):
    cdef Track* tracks
    cdef WindowLink* links  # of the old part, counted back from the split
    cdef Support* checkpoints
    cdef Py_ssize_t n_checkpoints

    def __dealloc__(self):
        cdef Py_ssize_t arm
        for arm in range(length(self.tracks)):
            support.clear(&self.tracks[arm].recent)
        drop_checkpoints(self)
        release(self.tracks)
        release(self.links)
        release(self.checkpoints)

    cdef int grow(self, Py_ssize_t n_arms) except -1:
        Ring.grow(self, n_arms)
        cdef Py_ssize_t arm, before = length(self.tracks)
        reserve(&self.tracks, n_arms)
        for arm in range(before, n_arms):
            self.tracks[arm] = Track(support.empty(-INFINITY, self.high), WindowLink(NONE, NONE, 0))
        return 0

    cdef int summarise(self) except -1 nogil:
        cdef int64_t number, size = self.split - self.head
        Ring.summarise(self)
        clear_tracks(self)
        drop_checkpoints(self)
        reserve(&self.links, size)
        reserve(&self.checkpoints, size // STRIDE)
        for number in range(self.split - 1, self.head - 1, -1):
            if is_held(self, number):
                link(self, number)
        clear_tracks(self)
        return 0

    cdef int add_recent(self, const WindowEntry* entry) except -1 nogil:
        checked(support.add_one(&self.tracks[entry.arm].recent, entry.reward, entry.weight))
        return Ring.add_recent(self, entry)

    cdef int recount(self, Model model, const WindowEntry* oldest) except -1 nogil:
        cdef const WindowLink* link = link_at(self, self.head)
        cdef const Support* recent = &self.tracks[oldest.arm].recent
        cdef Support sample = support.empty(-INFINITY, self.high)
        cdef Support later = sample if link.checkpoint == NONE else (
            self.checkpoints[link.checkpoint]
        )
        cdef const WindowEntry* entry
        cdef int64_t number = self.head
        # With room for all, and for the next reward, nothing is compressed or can fail.
        checked(buffer.reserve(&sample.atoms, link.run + later.atoms.size + recent.atoms.size + 2))
        while number != NONE:
            entry = entry_at(self, number)
            support.add_one(&sample, entry.reward, entry.weight)
            number = link_at(self, number).next
        support.merge(&sample, &later)
        support.merge(&sample, recent)
        cdef Sample* former = &(<SampleModel>model).samples[oldest.arm]
        support.clear(&former.support)
        former[0] = Sample(sample, -1)
        return Ring.recount(self, model, oldest)

    cdef void reset(self, Py_ssize_t arm) noexcept nogil:
        Ring.reset(self, arm)
        support.clear(&self.tracks[arm].recent)


cdef inline WindowLink* link_at(SampleRing self, int64_t number) noexcept nogil:
    return &self.links[self.split - 1 - number]


cdef int link(SampleRing self, int64_t number) except -1 nogil:
    """Put an entry before its arm's later ones."""
    cdef const WindowEntry* entry = entry_at(self, number)
    cdef Track* track = &self.tracks[entry.arm]
    link_at(self, number)[0] = track.link
    checked(support.add_one(&track.recent, entry.reward, entry.weight))
    track.link.next = number
    track.link.run += 1
    if track.link.run == STRIDE:
        checked(support.copy(&self.checkpoints[self.n_checkpoints], &track.recent))
        track.link = WindowLink(NONE, self.n_checkpoints, 0)
        self.n_checkpoints += 1
    return 0


cdef void clear_tracks(SampleRing self) noexcept nogil:
    cdef Track* track
    cdef int64_t number
    for number in range(self.head, self.tail):
        track = &self.tracks[entry_at(self, number).arm]
        support.clear(&track.recent)
        track.link = WindowLink(NONE, NONE, 0)


cdef void drop_checkpoints(SampleRing self) noexcept nogil:
    while self.n_checkpoints:
        self.n_checkpoints -= 1
        support.clear(&self.checkpoints[self.n_checkpoints])
