"""A bundle on disk, and the models that it was fitted on."""
