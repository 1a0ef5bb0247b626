"""Reading residual streams."""
