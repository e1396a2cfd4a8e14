# For a randomised rule, the rounds until anything but the leader's win can happen.
#
# Such rounds are events of a Poisson process, whose hazard bounds the truth while the leader's
# mean stays up and no rival changes. The process has no memory, so a skip that is cut short is
# simply dropped.


cdef struct Skip:
    int leader
    double least_mean
    double least_scale
    double hazard  # of a round
    double position  # of the next event within its round's hazard
    int rest  # the rounds to play one by one, after a skip proved too short to pay
    int last_rest


cdef inline double exponential(Stream* stream) noexcept nogil:
    return -log(uniform(stream))


cdef inline double leeway(Model model, double count, double mean) noexcept nogil:
    """How far to let the leader's mean fall. A mean that forgets wanders more."""
    return (0.6 if keeps_forgetting(model) else 0.3) * sqrt(model.variance_at(mean) / count)


cdef inline bint skip_holds(const Skip* skip, const Table* table) noexcept nogil:
    return stands(table, skip.leader, skip.least_mean, skip.least_scale)


cdef inline bint has_ended(
    const Skip* skip, const Table* table, SafeRounds* safe
) noexcept nogil:
    """Whether this round is the event. Either way, the skip is over."""
    cdef bint due = safe.due
    safe.due = False
    return due and skip_holds(skip, table)


cdef inline bint is_resting(Skip* skip) noexcept nogil:
    skip.rest -= skip.rest > 0
    return skip.rest > 0


cdef inline void back_off(Skip* skip, const Table* table) noexcept nogil:
    skip.rest = skip.last_rest = min(2 * skip.last_rest + 4, max(<int>table.n_arms // 4, 64))


cdef inline bint start_skip(
    Skip* skip, const Table* table, Stream* stream, SafeRounds* safe
) noexcept nogil:
    """Draw the next event, and lead up to it. False if it falls in this very round."""
    cdef double rounds = min(exponential(stream) / skip.hazard, 1e15), whole = floor(rounds)
    skip.position, skip.last_rest = (rounds - whole) * skip.hazard, 0
    if whole == 0:
        return False
    safe.arm, safe.rounds, safe.least_mean = skip.leader, <int64_t>whole, skip.least_mean
    safe.least_scale, safe.due = skip.least_scale, True
    return True


cdef inline int best_arm(const Table* table) noexcept nogil:
    """An arm with the highest mean."""
    cdef int arm, best = 0
    for arm in range(1, <int>table.n_arms):
        best = arm if table.arms[arm].mean > table.arms[best].mean else best
    return best
