"""Sockets, bodies and server-sent events."""
