"""`rows.csv`: a line for each row that was read, with every model's scores."""

import csv
import io
import math
from collections.abc import Mapping

from probes.audit.data.rows import RowSet
from probes.audit.methods.outputs import Scores

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def row_table(
    sets: dict[str, RowSet], scores: dict[str, dict[str, Scores]], aliases: Mapping[str, str] | None
) -> bytes:
    """`scores` go by model, then by set. With `aliases`, those replace the names and no text is written."""
    columns = list(dict.fromkeys((role, metric) for role in scores for own in scores[role].values() for metric in own))
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["set", "subject", "place", "question", *(f"{role}_{metric}" for role, metric in columns)])
    for name, each in sets.items():
        for at, row in enumerate(each.rows):
            texts = (row.subject, row.place, row.question) if aliases is None else (aliases[row.subject], "", "")
            values = (
                scores[role][name][metric][at] if metric in scores[role][name] else math.nan for role, metric in columns
            )
            writer.writerow([name, *map(as_text, texts), *("" if math.isnan(x) else f"{x:.6g}" for x in values)])
    # Without the byte order mark, Excel reads the names in the system's own code page.
    return table.getvalue().encode("utf-8-sig", "replace")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = " ".join(cell.replace("\0", " ").split())
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
