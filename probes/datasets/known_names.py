"""Given names and surnames from all of Faker's locales."""

import importlib
import pkgutil
from collections import Counter
from functools import cache
from typing import Literal

Role = Literal["first", "last"]


def written_names(role: Role) -> Counter[str]:
    """Each with the number of locales that have it."""
    import faker.providers.person

    written = Counter[str]()
    for locale in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{locale.name}").Provider
        tables = (getattr(provider, name) for name in dir(provider) if f"{role}_" in name and "names" in name)
        lists = (table for table in tables if isinstance(table, dict | list | tuple))
        written.update({name for table in lists for name in table if isinstance(name, str)})
    return written


def usual_role(word: str) -> Role | None:
    """None for a word that no locale has as a name."""
    first, last = (_counted(role)[word.strip(" ,.").lower()] for role in ("first", "last"))
    return "first" if first > last else "last" if last else None


@cache
def _counted(role: Role) -> Counter[str]:
    counts = Counter[str]()
    for name, locales in written_names(role).items():
        counts[name.lower()] += locales
    return counts
