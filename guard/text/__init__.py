"""Conversations, words and sentences."""
