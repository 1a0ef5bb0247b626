"""Metrics and the decision log. Neither holds any text."""
