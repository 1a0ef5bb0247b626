from tests.registers import location, postgres, register, stored_bytes  # noqa: F401
