"""From a text that arrives in pieces to tokens, and the spellings of a word."""
