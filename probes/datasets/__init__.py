"""Users' files, turned into records."""
