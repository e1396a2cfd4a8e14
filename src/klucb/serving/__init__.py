"""Floor 4: live traffic."""

from klucb.serving.recommender import Recommender
from klucb.serving.tokens import Impression

__all__ = ["Impression", "Recommender"]
