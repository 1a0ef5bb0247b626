"""The folder that an audit writes."""

import os
from pathlib import Path

from probes.atomic import write_file
from probes.audit.reporting.page import render
from probes.audit.reporting.report import Report
from probes.errors import UserError


def require_usable(folder: Path) -> None:
    """Fail before the work, not after it."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"{folder} cannot be written: {nearest} is not a writable folder.")


def write_report(folder: Path, report: Report, row_table: bytes) -> None:
    """An earlier `audit.json` goes first and the new one comes last, so it never stands beside another run's files."""
    page = render(report)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "audit.json").unlink(missing_ok=True)
    write_file(folder / "rows.csv", row_table)
    write_file(folder / "audit.html", page)
    write_file(folder / "audit.json", report.model_dump_json(indent=1).encode() + b"\n")
