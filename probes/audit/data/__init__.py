"""The rows that an audit reads."""
