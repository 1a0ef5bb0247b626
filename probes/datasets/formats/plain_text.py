"""Rows from text that is no table: addresses pasted from a mail program, a list, or paragraphs."""

import re
from itertools import groupby

from probes.datasets import cells
from probes.datasets.formats.header_detection import WORDS_IN_A_LABEL, TableRow
from probes.datasets.input_warnings import InputWarnings

_EMAIL = cells.EMAIL.pattern
_ADDRESS = re.compile(
    rf"""(?:(?i:to|cc|bcc|from):\s*)?(?:(?:mailto:)?(?P<bare>{_EMAIL})(?: ?\((?P<remark>[^()\n]{{1,100}})\))?(?! ?<)"""
    rf"""|(?P<name>"[^"\n]{{0,200}}"|[^<>;"\n]{{0,100}}?)\s?<(?:mailto:)?(?P<email>{_EMAIL})>)(?:[\s;,]+|\Z)"""
)


def address_rows(text: str, source: object) -> list[TableRow] | None:
    """From `"Doe, Jane" <jane@example.org>; john@example.org`. None if the text holds anything else."""
    rows, line, at = [], 1, len(text) - len(text.lstrip())
    line += text.count("\n", 0, at)
    while at < len(text):
        if (found := _ADDRESS.match(text, at)) is None:
            return None
        written = (found["name"] or found["remark"] or "").strip()
        name = "" if "@" in written else written.strip("\"'")
        is_lower_case = name.islower() and len(name.split()) <= 3
        if ("@" in written and not cells.EMAIL.fullmatch(written.strip("\"'"))) or (
            name and not (written[0] == '"' or is_lower_case or cells.looks_like_name(name))
        ):
            return None
        rows.append(TableRow(f"{source}, line {line}", {"name": name, "email": found["email"] or found["bare"]}))
        at, line = found.end(), line + found[0].count("\n")
    return rows or None


def prose_rows(text: str, source: object, warnings: InputWarnings) -> list[TableRow]:
    """A record is a paragraph where blank lines part them, and otherwise a line. So is each entry of a list."""
    runs = groupby(enumerate(text.split("\n"), 1), key=lambda line: bool(line[1].strip()))
    blocks = [list(lines) for has_text, lines in runs if has_text]
    lines = [line for block in blocks for line in block]
    is_list = all(_is_entry(line) for _, line in lines)
    if len(blocks) == 1 or is_list:
        blocks = [[line] for line in lines]
    rows = []
    for block in blocks:
        place, passage = f"{source}, line {block[0][0]}", "\n".join(line for _, line in block).strip()
        if is_list and (cells.is_footer(passage) or cells.is_placeholder(passage)):
            warnings.note("a total or a placeholder such as `Unknown` was left out", place)
        else:
            rows.append(TableRow(place, {"text": passage}))
    return rows


def _is_entry(line: str) -> bool:
    """A name or a question, as opposed to a sentence or part of one."""
    line = line.strip()
    return line.endswith("?") or (len(line.split()) <= WORDS_IN_A_LABEL and not re.search(r"\b\w{3,}+[.!]$", line))
