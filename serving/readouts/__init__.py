"""The recall detector's read-outs, from whatever already runs the models."""
