"""Where pipelines that were saved with release 0.1 or 0.2 look for their sampler's class."""

from lvqfro.estimators.samplers import FRO, LVQFRO, GuidedLVQFRO, JointLVQFRO

__all__ = ["FRO", "LVQFRO", "GuidedLVQFRO", "JointLVQFRO"]
