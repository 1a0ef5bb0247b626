"""Held-out text, thresholds and error rates."""
