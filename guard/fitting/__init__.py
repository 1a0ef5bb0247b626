"""From records to a bundle: find identifiers, make examples, train decoders, calibrate."""
