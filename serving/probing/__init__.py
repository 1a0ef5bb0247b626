"""Sending leak probes to the engine and through the gate, once or continuously."""
