"""Alembic runs this inside the transaction of `Database.exclusively`."""

from alembic import context

from guard.register.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
