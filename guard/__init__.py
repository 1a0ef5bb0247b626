"""Decisions, free of HTTP: text, risk, the bundle and fitting. Internal to unlearn-guard."""
