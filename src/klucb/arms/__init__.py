"""What is known of each arm: the table, the reward model, priors and forgetting."""

import sys

from klucb.arms import native
from klucb.arms.native import Discount, Restart, Window
from klucb.arms.prior import Prior

# Pickles of version 0.2 name this module.
sys.modules[f"{__name__}.forgetting.values"] = native

__all__ = ["Discount", "Prior", "Restart", "Window"]
