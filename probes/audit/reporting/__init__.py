"""An audit's verdict and the files that it writes."""
