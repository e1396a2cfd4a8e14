# What the rest of the library sees of the vector loops.

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t

from klucb.formulas.atoms cimport Summary, Gaps
from klucb.formulas.betting cimport Bets
from klucb.formulas.family cimport Formulas
from klucb.formulas.kinf cimport Bound
from klucb.formulas.variates cimport Stream

cdef enum:
    SHORTEST_LOOP = 4  # elements that repay a vector loop

cdef enum Task:
    # For a family's loop.
    KL
    UPPER
    LOWER
    POSTERIOR  # x is the mean and y the count
    # For the common loop.
    DECAY  # e^-x
    LOG_RATIO  # ln(y / x), but at least 0
    GAMMA  # a draw of shape x
    BETA_LEVEL
    NORMAL_LEVEL
    KL_BINOMIAL
    KL_POISSON
    KL_GAMMA
    KL_NEGATIVE_BINOMIAL
    UPPER_BERNOULLI
    UPPER_GAUSSIAN


cdef struct Operand:
    const char* data
    Py_ssize_t stride  # in bytes; 0 repeats one number
    double low  # a value outside [low, high] gives NaN
    double high
    bint single  # the data are floats, not doubles


cdef struct Batch:
    Task task
    Py_ssize_t size
    Operand x
    Operand y
    Operand parameter
    char* out
    Py_ssize_t out_stride
    Stream* stream  # for the random tasks


# Fills batch.out, and tells whether it may hold a NaN.
ctypedef bint (*Loop)(const Batch* batch) noexcept nogil


cdef struct Compiled:
    Formulas formulas
    Loop loop


# Values on [low, high].
cdef struct Values:
    const double* values
    const double* weights  # NULL if each weighs 1
    Py_ssize_t size
    double low
    double high


cdef enum:
    RANKS = 4097  # a band for each sign and exponent, and the weightless atoms
    SUB_HISTOGRAMS = 8  # neighbouring atoms are counted in different ones, and so need not queue


# Atoms whose positions share a sign and an exponent. Both arrays are padded to a multiple of
# ACCUMULATORS with weightless copies of an atom.
cdef struct Band:
    double* positions
    double* weights
    Py_ssize_t size
    bint weighted  # if not, each atom weighs 1, and `weights` is only room for the result


cdef struct Routines:
    Loop common
    bint (*all_within)(const double* values, Py_ssize_t n, double low, double high) noexcept nogil
    void (*coins)(Stream* stream, double chance, double* out, Py_ssize_t n) noexcept nogil
    Summary (*locate)(const Values* batch, double* positions) noexcept nogil
    Py_ssize_t (*classify)(
        const double* positions, const double* weights, Py_ssize_t n, uint16_t* keys
    ) noexcept nogil
    void (*shrink)(Band* bands, Py_ssize_t n) noexcept nogil
    double (*kinf)(const Gaps* gaps, double target, double rise, double* root) noexcept nogil
    Bound (*bound)(const Gaps* gaps, double d, double* root) noexcept nogil
    double (*least_mean)(
        const Gaps* values, const Bets* opening, double log_inverse_alpha
    ) noexcept nogil


cdef inline Operand operand(const double* data, Py_ssize_t stride) noexcept nogil:
    """An operand that needs no check."""
    return Operand(<const char*>data, stride, -INFINITY, INFINITY, False)
