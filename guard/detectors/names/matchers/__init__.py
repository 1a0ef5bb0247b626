"""Each matcher finds one kind of mention that starts at a given token."""
