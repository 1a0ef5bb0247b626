"""Asking the models whom they have in mind, whatever the text calls that person."""
