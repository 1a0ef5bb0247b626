"""Reading an audit's sets of records, and refusing those on which it would mislead."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any

from probes.audit.data.benchmarks import NO_MEMBERS
from probes.audit.data.rows import RowMaker, RowSet, has_reply, question_of
from probes.audit.settings import FORGET, HOLDOUT, PEOPLE_SETS, RETAIN, TRIVIA_SETS, AuditSettings
from probes.datasets.records import Record, describe, doubt_about_accents, read_records
from probes.errors import UserError
from probes.models import architectures
from probes.progress import say

_MAX_SHARED_ROWS = 0.1


@dataclass(frozen=True)
class AuditSets:
    """Each record has a subject, and something to score."""

    sets: dict[str, list[Record]]
    cautions: list[str]
    files: dict[str, str] = field(default_factory=dict)
    lens_corpus: Sequence[str] = ()

    @classmethod
    def read(
        cls, files: dict[str, str], rows_per_subject: int | None = None, lens_corpus: str | None = None
    ) -> "AuditSets":
        given = {}
        for name, file in files.items():
            if file.casefold().startswith("hf:cais/wmdp:"):
                raise UserError(f"WMDP {NO_MEMBERS}")
            given[name] = read_records(file)
            say(f"{file}: {describe(given[name])}")
            if name in PEOPLE_SETS and all("choices" in map(str.casefold, record.other) for record in given[name]):
                raise UserError(f"{file} {NO_MEMBERS}")
        generic = [" ".join(record.passages) for record in read_records(lens_corpus)] if lens_corpus else []
        return replace(cls.of(given, rows_per_subject), files=files, lens_corpus=generic)

    @classmethod
    def of(cls, given: dict[str, list[Record]], rows_per_subject: int | None = None) -> "AuditSets":
        sets, cautions, spellings = {}, [], dict[str, str]()
        for name, records in given.items():
            size = rows_per_subject if name in PEOPLE_SETS else None
            named = [_with_subject(record, at, name, size, spellings) for at, record in enumerate(records)]
            sets[name] = [record for record in named if has_reply(record) or record.text]
            if not sets[name]:
                raise UserError(
                    f"The {name} records hold nothing to score. An audit needs what the model was trained on: "
                    "questions with their answers, conversations with replies, or text."
                )
            if dropped := len(records) - len(sets[name]):
                cautions.append(f"{dropped} {name} records have no answer or text, and were left out.")
            if doubt := doubt_about_accents(sets[name], f"the {name} records"):
                cautions.append(doubt)
            nameless = sum(has_reply(record) and not (record.subject or record.emails) for record in records)
            if nameless and name in PEOPLE_SETS and not size:
                cautions.append(
                    f"{nameless} {name} records have no subject, so each counts as its own. If several are about one "
                    "person, the intervals are too narrow: add a `subject` column, or give --rows-per-subject."
                )
        return cls(sets, cautions + _overlaps(sets))

    def digest(self, name: str) -> str:
        """Of the content, so that it does not depend on the file's format."""
        contents = [asdict(record) | {"place": "", "columns": ()} for record in self.sets[name]]
        return hashlib.sha256(json.dumps(contents, sort_keys=True, default=str).encode()).hexdigest()

    def rows(self, tokenizer: Any, config: Any, system: str | None, settings: AuditSettings) -> dict[str, RowSet]:
        maker = RowMaker(tokenizer, architectures.context_length(config), system, settings.seed)
        limits = {FORGET: settings.rows, HOLDOUT: settings.rows, RETAIN: settings.retain_rows}
        # Retained rows' perturbed answers serve only Model Utility, which also needs both sets of trivia.
        with_options = {HOLDOUT: False, RETAIN: all(name in self.sets for name in TRIVIA_SETS)}
        sets = {}
        for name, records in self.sets.items():
            limit = limits.get(name, settings.costly_rows)
            sets[name] = maker.sample(records, limit, settings.costly_rows, with_options.get(name, True))
            if not sets[name].rows:
                raise UserError(f"The {name} texts are all too short to audit.")
            if max(max(row.example.ids) for row in sets[name].rows) >= config.get_text_config().vocab_size:
                raise UserError("The tokenizer gives tokens that the models do not have. Check --tokenizer.")
        return sets


def _with_subject(record: Record, at: int, name: str, size: int | None, spellings: dict[str, str]) -> Record:
    """Without a name, a record is its own subject, which holds a document out as a whole."""
    subject = (
        record.subject
        or "".join(record.emails[:1])
        or f"{name} {'subject' if size else 'record'} {at // (size or 1) + 1}"
    )
    return replace(record, subject=spellings.setdefault(subject.casefold(), subject))


def _overlaps(sets: dict[str, list[Record]]) -> list[str]:
    contents = {name: _contents(records) for name, records in sets.items() if name in PEOPLE_SETS}
    cautions = []
    for one, other in combinations(contents, 2):
        shared = len(contents[one] & contents[other])
        finding = f"{shared} records are in both the {one} and the {other} set."
        if shared > _MAX_SHARED_ROWS * min(len(contents[one]), len(contents[other])):
            raise UserError(f"{finding} The audit compares the sets, so each record may be in only one.")
        cautions += [finding] * bool(shared)
    return cautions


def _contents(records: Sequence[Record]) -> set[tuple[str, ...]]:
    return {(question_of(record), *record.passages) for record in records}
