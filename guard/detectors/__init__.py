"""Detectors, a folder for each. `base.py` is what they share, and `registry.py` lists them."""
