"""The identifier decoders and the hashed list of bundle formats 1 and 2."""
