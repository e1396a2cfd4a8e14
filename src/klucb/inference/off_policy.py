"""What `evaluate` gives. Pickles name this module."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """The mean reward of a policy: `value`, between `lower` and `upper`.

    `effective_size` is about how many rows of the policy's own traffic the log is worth.
    """

    value: float
    lower: float
    upper: float
    effective_size: float
