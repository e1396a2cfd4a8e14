"""A/B tests on live traffic. Assignment is a pure hash, and the store keeps only facts."""

from klucb.serving.experiment.experiment import Experiment

__all__ = ["Experiment"]
