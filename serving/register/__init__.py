"""A server's side of the register: following it, putting it in force, and reporting back to it."""
