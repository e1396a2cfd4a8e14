# Choosing many arms before any feedback.

cdef enum:
    EVERY_ARM = -1  # in place of the length of a list of candidates


cdef inline bint narrow(
    Search search, const int* arms, Py_ssize_t n, Py_ssize_t picks
) noexcept nogil:
    """Mask all arms but these, if a search over the table then beats scanning them each time."""
    if not (search.tracks and search.rule.is_index) or n == EVERY_ARM:
        return False
    if picks * n < 16 * search.table.n_enabled:
        return False
    cdef Py_ssize_t i
    mask_all(search.table, True)
    for i in range(n):
        set_flag(search.table, arms[i], MASKED, False)
    return True


cdef inline void mask_all(Table* table, bint on) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(table.n_listed):
        if is_enabled(table, table.roster[i]):
            set_flag(table, table.roster[i], MASKED, on)


cdef inline Py_ssize_t deal_unplayed(
    const Table* table, int* arms, Py_ssize_t* n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
) noexcept nogil:
    """Give the unplayed arms their even share of the pulls, and take them off the list."""
    cdef Py_ssize_t i, at, played = 0, share = (size + n[0] - 1) // n[0]
    for i in range(n[0]):
        if table.arms[arms[i]].count > 0:
            arms[played], arms[i] = arms[i], arms[played]
            played += 1
    cdef Py_ssize_t unplayed = n[0] - played
    cdef Py_ssize_t dealt = min(size, share * unplayed)
    arms += played
    for i in range(min(unplayed, dealt)):
        at = i + below(stream, unplayed - i)
        arms[at], arms[i] = arms[i], arms[at]
    for i in range(dealt):
        out[i] = arms[i % unplayed]
    n[0] = played
    return dealt


# An arm that carries virtual pulls. While it does, its stamp is its place among these.
cdef struct Trial:
    Snapshot snapshot
    double pulls
    bint doubted


# How far a batch believes a mean.
cdef struct Trust:
    double allowance  # the virtual pulls that an arm gets beyond its count
    double delta  # for its lower bound after that
    double low  # of a reward; NaN until needed


cdef inline int pull_virtually(Model model, Trial* trial, Trust* trust) except -1 nogil:
    """Count a pull as if it had returned the arm's mean.

    That would make a lucky mean certain, so past its allowance an arm has its lower bound instead.
    """
    cdef Py_ssize_t arm = trial.snapshot.arm
    cdef Table* table = model.table
    cdef double mean = table.arms[arm].mean, real = trial.snapshot.entry.count * table.scale
    model.record(arm, mean, 1)
    table.arms[arm].mean = mean  # rounding must not break a tie
    trial.pulls += 1
    if trial.doubted or trial.pulls < real + trust.allowance:
        return 0

    cdef double count = count_of(table, arm), pulls = table.pulls
    cdef uint32_t place = table.arms[arm].stamp
    if trust.low != trust.low:
        trust.low = model.practical_low()
    model.restore(&trial.snapshot)
    model.snapshot(arm, &trial.snapshot)
    table.arms[arm].stamp, trial.doubted = place, True
    mean = at_least(model.lower(arm, trust.delta / real, trust.low), table.low)
    model.replace(arm, &mean, &count, 1)
    table.pulls = pulls
    return 0


cdef inline int spread_by_index(
    Search search, int* arms, Py_ssize_t n, Stream* stream, Py_ssize_t size, Py_ssize_t* out
) except -1 nogil:
    """`size` > 0 pulls among played arms, each made as if the ones before had been."""
    cdef Table* table = search.table
    cdef Py_ssize_t i, n_trials = 0, breadth = table.n_available if n == EVERY_ARM else n
    cdef Trust trust = Trust(1.5 * size / breadth, log(1 + table.pulls + size), NAN)
    cdef Trial* trials = NULL
    reserve(&trials, min(size, breadth))
    cdef bint narrowed = narrow(search, arms, n, size)
    cdef double propensity
    cdef Arm* entry
    try:
        for i in range(size):
            out[i] = search.anywhere(stream) if narrowed or n == EVERY_ARM else NOBODY
            spend(search, breadth if out[i] == NOBODY else 20)
            if out[i] == NOBODY:
                if n == EVERY_ARM:
                    list_available(table, arms)
                out[i] = search.among(arms, breadth, stream, &propensity)
            if i == size - 1:
                break
            entry = &table.arms[out[i]]
            if not entry.flags & VIRTUAL:
                search.model.snapshot(out[i], &trials[n_trials].snapshot)
                trials[n_trials].pulls, trials[n_trials].doubted = 0, False
                entry.stamp = <uint32_t>n_trials
                n_trials += 1
            pull_virtually(search.model, &trials[entry.stamp], &trust)
    finally:
        for i in range(n_trials):
            if table.arms[trials[i].snapshot.arm].flags & VIRTUAL:  # unless memory ran out
                search.model.restore(&trials[i].snapshot)
        release(trials)
        if narrowed:
            mask_all(table, False)
    return 0
