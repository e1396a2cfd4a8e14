"""Floor 3: per-arm statistics, and the rules that pick an arm."""

from klucb.policies.base import KINDS, Policy
from klucb.policies.imed import IMED
from klucb.policies.klucb import KLUCB
from klucb.policies.med import MED
from klucb.policies.npts import NPTS
from klucb.policies.thompson import Thompson

__all__ = ["IMED", "KINDS", "KLUCB", "MED", "NPTS", "Policy", "Thompson"]

KINDS.update({kind.__name__: kind for kind in (KLUCB, IMED, MED, NPTS, Thompson)})
