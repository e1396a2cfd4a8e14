# Reads a confidence, and turns it into the evidence that it asks for.

from klucb._input.native cimport convert_number
from klucb.formulas.elementary cimport log1p


cdef inline double log_inverse_alpha_of(object confidence) except -1:
    """ln(1 / alpha), where alpha = 1 - confidence."""
    cdef double number = convert_number(confidence, "confidence")
    if not 0 < number < 1:
        raise ValueError(f"confidence must be above 0 and below 1, got {confidence!r}")
    return -log1p(-number)
