"""The bundle: fitting, storing and loading one."""
