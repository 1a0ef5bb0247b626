"""Running the audit's rows through the models."""
