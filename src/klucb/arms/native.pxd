# What policies and serving see of this layer. The parts that native.pyx includes describe it.

cimport cython

from klucb._core cimport Family, Parametric
from klucb.arms.priors.guard cimport Outlook, scaled_prior
from klucb.arms.priors.histogram cimport Histogram
from klucb.arms.table cimport Arm, PriorState, Table
from klucb.arms.tails cimport Density, Form
from klucb.empirical.support cimport Support
from klucb.formulas.family cimport Formulas, Traits
from klucb.formulas.variates cimport Stream
from klucb.kernels.interface cimport Loop


# An upper bound as a function of d.
cdef struct Growth:
    double upper
    double slope
    double bend  # at least |d ln(slope)|, from this d on


# An arm as it was.
cdef struct Snapshot:
    Py_ssize_t arm
    Arm entry
    Support support


cdef enum Dominance:
    NEITHER = 0
    FIRST = 1
    SECOND = 2
    ALIKE = 3


cdef class Model:
    cdef Table* table
    cdef Table storage
    cdef Family family
    cdef Parametric parametric  # the family, if a count and a mean describe an arm; or None
    cdef bint by_mean  # the same as a flag, for `dominance`
    cdef bint vectorised  # many arms at once cost much less than one by one
    cdef bint convex  # an upper bound can be convex in d
    cdef bint sticks_at_zero  # a mean of 0 has an upper bound of 0
    cdef bint has_prior
    cdef double fading  # the share of every count that a discount takes at each pull
    cdef bint slides  # each pull pushes an old one out of a window

    # Learning.
    cdef int reserve(self, Py_ssize_t n_arms) except -1 nogil
    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil
    cdef int assign(self, Py_ssize_t arm, double count, double total) except -1 nogil
    cdef int replace(
        self, Py_ssize_t arm, const double* values, const double* weights, Py_ssize_t n
    ) except -1 nogil
    cdef void decay(self, double factor) noexcept nogil
    cdef int absorb(self, Py_ssize_t arm, Model other) except -1 nogil

    # Copying.
    cdef int copy_arm(
        self, Py_ssize_t arm, Model other, Py_ssize_t source, double factor
    ) except -1 nogil
    cdef int snapshot(self, Py_ssize_t arm, Snapshot* snapshot) except -1 nogil
    cdef void restore(self, Snapshot* snapshot) noexcept nogil
    cdef void drop_guesses(self) noexcept nogil
    cdef object pack(self)
    cdef int unpack(self, object samples) except -1

    # Judging a played arm.
    cdef const Support* sample(self, Py_ssize_t arm) noexcept nogil
    cdef double upper(self, Py_ssize_t arm, double d) noexcept nogil
    cdef double lower(self, Py_ssize_t arm, double d, double low) noexcept nogil
    cdef double variance(self, Py_ssize_t arm) noexcept nogil
    cdef double practical_low(self) noexcept nogil
    cdef double evidence(self, Py_ssize_t arm, double mu) noexcept nogil
    cdef void uppers(self, const int* arms, Py_ssize_t n, double* levels) noexcept nogil
    cdef void evidences(self, const int* arms, Py_ssize_t n, double mu, double* out) noexcept nogil

    # Short cuts for the searches.
    cdef double variance_at(self, double mean) noexcept nogil
    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef Growth growth(self, Py_ssize_t arm, double d) noexcept nogil
    cdef void growths(
        self, const int* arms, Py_ssize_t n, double* levels, Growth* out
    ) noexcept nogil
    cdef bint surely_reaches(self, Py_ssize_t arm, double delta, double y) noexcept nogil
    cdef bint surely_falls_short(self, Py_ssize_t arm, double delta, double y) noexcept nogil
    cdef double mean_reaching(self, double d, double y) noexcept nogil


@cython.final
cdef class MeanModel(Model):
    cdef Formulas formulas
    cdef Traits traits
    cdef Loop loop
    cdef double parameter


# What a solve was asked.
cdef struct Problem:
    double distance  # d, or from the mean to mu
    double gap  # from the mean, or from mu, to the top
    double count
    double squares
    double most


cdef struct Sample:
    Support support  # it keeps what the upper side needs, so the lower is a little less exact
    double root  # of the last solve on it; -1 for none


@cython.final
cdef class SampleModel(Model):
    cdef Sample* samples
    cdef Problem* problems  # those that the roots belong to


@cython.final
cdef class Posteriors:
    cdef MeanModel model
    cdef Form form
    # The prior that the family's sampler adds by itself: a total, and a shortfall from the top.
    cdef double own_total, own_shortfall

    cdef void draw(
        self, const int* arms, Py_ssize_t n, double* out, Stream* stream, bint only_best=*
    ) noexcept nogil
    cdef Density density_of(self, Py_ssize_t arm, double scale) noexcept nogil
    cdef Density worst_density(self, double count, double least_mean) noexcept nogil


cdef class Forgetter:
    cdef double fading  # these two are as in `Model`
    cdef bint slides
    cdef bint explores  # `forced` can name an arm

    cdef int grow(self, Py_ssize_t n_arms) except -1
    cdef int record(self, Model model, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int record_many(
        self, Model model, const Py_ssize_t* arms, const double* rewards, const double* weights,
        Py_ssize_t n,
    ) except -1 nogil
    cdef void reset(self, Py_ssize_t arm) noexcept nogil
    cdef void decay(self, double factor) noexcept nogil
    cdef int merge(self, Model model, Model other) except -1
    cdef Py_ssize_t forced(self, Model model, Py_ssize_t ahead) noexcept nogil
    cdef Forgetter copy(self)
    cdef Forgetter copy_for_choosing(self)
    cdef dict to_arrays(self)
    cdef int from_arrays(self, dict arrays) except -1


cdef enum:
    NO_ROW = -1


# An arm's observations in one segment.
cdef struct Row:
    double count  # the pulls whose outcome is known. The mean rests on these
    double total
    double pending  # further pulls, whose outcome is open. They only narrow the bound
    int number  # its own, for as long as it has amounts; or NO_ROW
    int arm
    int segment


cdef class Columns:
    cdef Row read(self, Py_ssize_t arm, int segment) noexcept nogil
    cdef void read_many(self, const int* arms, Py_ssize_t n, int segment, Row* rows) noexcept nogil
    cdef double scale(self) noexcept nogil
    cdef double pulls(self, int segment) noexcept nogil
    cdef double load(
        self, Model model, Py_ssize_t place, Py_ssize_t arm, double scale
    ) except -1 nogil
    cdef Py_ssize_t n_rows(self) noexcept nogil
    cdef Row row_at(self, Py_ssize_t number) noexcept nogil


@cython.final
cdef class ArmRows:
    cdef Py_ssize_t n
    cdef Py_ssize_t room  # from one column to the next
    cdef int* arms
    cdef Py_ssize_t* places  # among the candidates
    cdef Row* as_read  # from a `Columns`
    cdef double* counts  # these three are as in a `Row`
    cdef double* totals
    cdef double* pending
    cdef double* values  # what each mean is multiplied by, in (0, 1], if `valued`
    cdef double* tilts  # what each one's fitted prior is multiplied by, if `tilted`
    cdef double* scratch  # three more columns
    cdef bint valued, tilted
    cdef double t, n_arms

    cdef int resize(self, Py_ssize_t n) except -1 nogil
    cdef void read(self, Columns columns, double scale, double per_reward) noexcept nogil
    cdef void add_prior(self, const PriorState* prior) noexcept nogil
    cdef int size_model(self, Model model) except -1 nogil
    cdef int write(self, Model model) except -1 nogil


# How a prior is fitted. A shape of a is a relative spread of 1 / sqrt(a).
cdef struct Recipe:
    double usual  # the shape that is expected before any data
    double most
    double caution  # the least shape within this much of the best log-likelihood is taken
    double trust  # the share of the weight that is kept
    double guard  # the share of its budget that the guard against lock-in gets


@cython.final
cdef class Fit:
    cdef bint binary
    cdef double low
    cdef double unit  # the reward of one success
    cdef double per_reward  # 1 / unit
    cdef double trials  # in one pull
    cdef Recipe recipe

    cdef void count(self, Histogram* histogram, double count, double total) noexcept nogil
    cdef PriorState of_histogram(self, Histogram* histogram, Outlook outlook) noexcept nogil
    cdef PriorState of_rows(self, ArmRows rows, const PriorState* whole) noexcept nogil


cdef enum:  # in place of a stage, and the first stage
    IDLE = 0
    SURVEY = 1


cdef struct Schedule:
    double wait  # the pulls, or other changes, to go until the next fit
    double span  # the part of the last wait that grows with t
    double n_arms  # these two are as of the last fit
    double scale


cdef class Sweep:
    cdef Columns columns
    cdef Model model
    cdef const Table* table  # the model's
    cdef Schedule schedule
    cdef double scale  # of the columns, when the latest pass began
    cdef int stage
    cdef Py_ssize_t cursor
    cdef Histogram* histogram

    cdef int due_stage(self, double scale) noexcept nogil
    cdef Py_ssize_t extent(self) noexcept nogil
    cdef int visit(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil
    cdef int conclude(self) except -1 nogil
    cdef void rescale(self, double factor) noexcept nogil
    cdef Outlook plan_next_fit(
        self, double t, Py_ssize_t places, const PriorState* last
    ) noexcept nogil
    cdef bint advance(self, Py_ssize_t budget) except -1 nogil


@cython.final
cdef class Smoother(Sweep):
    cdef Fit fit
    cdef bint fits
    cdef bint outdated  # every arm is to be smoothed again
    cdef double lag
    cdef double retries  # the pulls that an arm gets before a mean of 0 is believed

    cdef int smooth(
        self, Model model, Py_ssize_t place, Py_ssize_t arm, const PriorState* prior
    ) except -1 nogil


cdef enum:
    FAVOURITES = 32
    DRAWS = 16


cdef struct Favourites:
    int[FAVOURITES] arms
    float[FAVOURITES] means  # 0 in an empty place


@cython.final
cdef class Shortlists:
    cdef Favourites* lists  # by segment

    cdef int propose(self, int segment, int arm, double mean) except -1 nogil
    cdef Py_ssize_t write(
        self, int segment, Table* table, Stream* stream, Py_ssize_t* arms
    ) except -1 nogil


cdef struct Sum:
    double count
    double total


@cython.final
cdef class Hierarchy(Sweep):
    cdef bint binary, scored
    cdef double per_count, per_reward
    cdef double pull  # about what one adds to a count. With scores, its user keeps this up to date
    cdef Recipe recipe
    cdef PriorState prior  # of an arm, in all traffic
    cdef double likeness  # c
    cdef Sum* withheld  # by row: the part of its amounts that does not speak for other segments
    cdef Sum* withheld_by_arm
    cdef Shortlists shortlists  # or None

    cdef void read(self, ArmRows rows) noexcept nogil
    cdef void borrow(self, ArmRows rows, int segment, const double* lifts) noexcept nogil
    cdef int weigh(self, Row row) except -1 nogil


@cython.final
cdef class ArmState:
    cdef Model observed  # what happened, less what is forgotten
    cdef Model smoothed  # what the rule sees. It is the same object unless `apart`
    cdef Model spare  # becomes `observed` when the two part
    cdef bint apart
    cdef bint hooked  # it fits or keeps squares
    cdef bint minds_zeros  # `smoothed.sticks_at_zero`
    cdef bint forgets, fits
    cdef bint explores  # forgetting can force a choice
    cdef object prior, forget
    cdef Forgetter forgetter
    cdef Smoother smoother
    cdef ArmState squares  # the same pulls with the rewards squared, or None

    cdef ArmState blank(self)
    cdef int keep_squares(self) except -1
    cdef double variance(self, Py_ssize_t arm) noexcept nogil
    cdef int grow(self, Py_ssize_t n_arms) except -1
    cdef int record(self, Py_ssize_t arm, double reward, double weight) except -1 nogil
    cdef int record_many(
        self, const Py_ssize_t* arms, const double* rewards, const double* weights, Py_ssize_t n
    ) except -1 nogil
    cdef int reset(self, Py_ssize_t arm) except -1 nogil
    cdef void decay(self, double factor) noexcept nogil
    cdef int merge(self, ArmState other) except -1
    cdef int update_smoothed(self) except -1 nogil
    cdef int check_stationary(self) except -1
    cdef int copy_from(self, ArmState other, bint for_choosing) except -1


cdef Model new_model(Family family)
cdef int copy_model(Model model, Model source) except -1 nogil
cdef double as_pulls(ArmRows rows, double unit, double score, bint capped) noexcept nogil
cdef void tilt(ArmRows rows, const PriorState* prior, double high) noexcept nogil
cdef void thin(ArmRows rows) noexcept nogil


cdef inline PriorState prior_of_row(
    ArmRows rows, Py_ssize_t i, const PriorState* prior
) noexcept nogil:
    return scaled_prior(prior[0], rows.tilts[i]) if rows.tilted else prior[0]


cdef inline int learn(ArmState self, Py_ssize_t arm, double reward, double weight) except -1 nogil:
    """`self.record`, with no detour if the reward concerns only the model and forgetting."""
    if self.hooked | (self.minds_zeros & (weight * reward == 0)):
        return self.record(arm, reward, weight)
    if self.forgets and weight > 0:
        return self.forgetter.record(self.observed, arm, reward, weight)
    return self.observed.record(arm, reward, weight)


cdef inline void count_changes(ArmState self, double changes) noexcept nogil:
    if self.fits:
        self.smoother.schedule.wait -= changes


cdef inline int review(ArmState self) except -1 nogil:
    """Call this before a rule looks at `smoothed`."""
    return self.update_smoothed() if self.apart else 0


cdef inline bint keeps_forgetting(Model model) noexcept nogil:
    """Whether it forgets a little at each pull."""
    return model.fading > 0 or model.slides


cdef inline Dominance dominance(Model model, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """Which of two arms an index rule never likes less than the other."""
    cdef const Arm* first = &model.storage.arms[a]
    cdef const Arm* second = &model.storage.arms[b]
    if not model.by_mean and first.count != 0 and second.count != 0:
        return ALIKE if first.count == second.count and model.alike(a, b) else NEITHER
    return <Dominance>(
        FIRST * ((first.count <= second.count) & (first.mean >= second.mean))
        + SECOND * ((second.count <= first.count) & (second.mean >= first.mean))
    )
