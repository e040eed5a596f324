"""Fitting, predicting and evaluating: where catalogues meet the kernels."""
