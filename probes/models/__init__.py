"""Finding, loading and running checkpoints."""
