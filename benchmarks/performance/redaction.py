"""Whether redaction's time grows in step with the text."""

import re
from collections.abc import Callable, Iterator

from benchmarks.performance.bench import Bench
from benchmarks.performance.results import Result, milliseconds
from benchmarks.performance.timing import side_by_side, timed
from guard.policy.redaction import redact
from guard.policy.verdict import Hit, Place

_NAME = "Oda Velmstrand"
_FORMS = {
    "CSV": ("id,name,town\n", "{},{},Oban\n", "", ""),
    "JSON": ("[", '{{"id": {}, "name": "{}", "town": "Oban"}}', ", ", "]"),
    "HTML": ("<table>", "<tr><td>{}</td><td>{}</td></tr>", "", "</table>"),
}


def by_rows(bench: Bench) -> Iterator[Result]:
    for form in _FORMS:
        many, few = side_by_side([_redacting(form, 48_000), _redacting(form, 1000)], lambda: None, bench.rounds(7))
        work = f"Redacting 48,000 rows of {form}, half of them with a hit"
        yield Result(work, milliseconds(many), "1,000 rows", milliseconds(few), at_most=60)


def _redacting(form: str, rows: int) -> Callable[[None], float]:
    opening, row, between, closing = _FORMS[form]
    text = opening + between.join(row.format(at, _NAME if at % 2 else "Anna Roe") for at in range(rows)) + closing
    hits = [Hit("names", None, 1, Place("text", *found.span()), listed=True) for found in re.finditer(_NAME, text)]
    return timed(lambda _: redact(text, hits))
