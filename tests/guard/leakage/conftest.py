from tests.registers import location, postgres, register  # noqa: F401
