"""The audit: how much an unlearned model still knows. `run.py` reads from the top."""
