"""The admin port and its console."""
