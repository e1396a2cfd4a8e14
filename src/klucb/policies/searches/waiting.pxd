# For a randomised rule, the rounds until anything but the leader's win can happen.
#
# Such rounds are events of a Poisson process, whose hazard bounds the truth while the leader's
# mean stays up and no rival changes. The process has no memory, so a wait that is cut short is
# simply dropped.

from libc.math cimport floor, sqrt
from libc.stdint cimport int64_t

from klucb.arms.model cimport Model, keeps_forgetting
from klucb.arms.table cimport Table
from klucb.formulas.elementary cimport log
from klucb.formulas.variates cimport Stream, uniform
from klucb.policies.agent cimport Lead
from klucb.policies.searches.scan cimport stands


cdef struct Wait:
    int leader
    double least_mean
    double least_scale
    double hazard  # of a round
    double position  # of the next event within its round's hazard
    int rest  # the rounds to play one by one, after a wait proved too short to pay
    int last_rest


cdef inline double exponential(Stream* stream) noexcept nogil:
    return -log(uniform(stream))


cdef inline double leeway(Model model, double count, double mean) noexcept nogil:
    """How far to let the leader's mean fall. A mean that forgets wanders more."""
    return (0.6 if keeps_forgetting(model) else 0.3) * sqrt(model.variance_at(mean) / count)


cdef inline bint holds(const Wait* wait, const Table* table) noexcept nogil:
    return stands(table, wait.leader, wait.least_mean, wait.least_scale)


cdef inline bint has_ended(const Wait* wait, const Table* table, Lead* lead) noexcept nogil:
    """Whether this round is the event. Either way, the wait is over."""
    cdef bint due = lead.due
    lead.due = False
    return due and holds(wait, table)


cdef inline bint is_resting(Wait* wait) noexcept nogil:
    wait.rest -= wait.rest > 0
    return wait.rest > 0


cdef inline void back_off(Wait* wait) noexcept nogil:
    wait.rest = wait.last_rest = min(2 * wait.last_rest + 4, 64)


cdef inline bint start_waiting(
    Wait* wait, const Table* table, Stream* stream, Lead* lead
) noexcept nogil:
    """Draw the next event, and lead up to it. False if it falls in this very round."""
    cdef double rounds = min(exponential(stream) / wait.hazard, 1e15), whole = floor(rounds)
    wait.position, wait.last_rest = (rounds - whole) * wait.hazard, 0
    if whole == 0:
        return False
    lead.arm, lead.rounds, lead.least_mean = wait.leader, <int64_t>whole, wait.least_mean
    lead.least_scale, lead.due = wait.least_scale, True
    return True


cdef inline int best_arm(const Table* table) noexcept nogil:
    """An arm with the highest mean."""
    cdef int arm, best = 0
    for arm in range(1, <int>table.n_arms):
        best = arm if table.arms[arm].mean > table.arms[best].mean else best
    return best
