"""RAIL imports this package to register jphotoz's stages."""

from rail.estimation.algos.jphotoz import JphotozEstimator, JphotozInformer

__all__ = ["JphotozEstimator", "JphotozInformer"]
