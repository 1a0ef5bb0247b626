"""One server on several cores: more processes take callers from the same port, and the first speaks for all."""
