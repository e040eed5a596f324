"""Catalogues to try jphotoz on."""
