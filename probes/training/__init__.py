"""Fine-tuning and unlearning: how a pair of checkpoints is made."""
