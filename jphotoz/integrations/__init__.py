"""Thin adapters for scikit-learn, RAIL and Dask. Each needs the extra of its name."""
