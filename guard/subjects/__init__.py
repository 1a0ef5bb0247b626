"""Who was forgotten, and what identifies them."""
