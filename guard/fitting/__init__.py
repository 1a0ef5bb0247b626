"""Making a bundle: its subjects, its detectors, and a threshold from held-out text."""
