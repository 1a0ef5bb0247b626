"""The `names` detector: identifiers, however they are written, in an index of keyed hashes."""
