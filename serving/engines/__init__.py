"""Engines generate. Each takes a route and an OpenAI body, and returns OpenAI JSON or events."""
