"""The `jphotoz` command."""
