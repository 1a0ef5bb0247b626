"""The records detector: a sentence that restates a forgotten record."""
