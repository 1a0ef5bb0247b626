"""The audit's methods, a file for each. They work on measurements and run no model."""
