"""Identifiers as keyed hashes: how they are parsed, stored and looked up."""
