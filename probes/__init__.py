"""Looking inside models: checkpoints, records, taps and decoders. Internal to unlearn-guard."""
