"""The Difference Boosting Neural Network, as pure jitted functions over plain arrays.

A table maps each row to one of its cells. `published` has a table per attribute, and `ensemble`
has many tables over several attributes each. Rows lie along the last axis throughout.
"""
