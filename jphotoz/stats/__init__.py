"""Scores and statistics on NumPy arrays. Nothing here needs JAX."""
