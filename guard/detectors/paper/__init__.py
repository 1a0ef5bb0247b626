"""The published method, `--preset paper`."""
