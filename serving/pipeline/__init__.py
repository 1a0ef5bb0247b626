"""The request path. It reads from the top of `Gate.handle`."""
