"""File formats, each turned into rows."""
