"""Files to tables to feature matrices, and back. Nothing here needs JAX."""
