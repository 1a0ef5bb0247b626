"""The `names` detector: it needs no model and no training, and a subject is added or removed in milliseconds."""

from collections.abc import Collection, Iterable, Sequence
from typing import Self

from safetensors import SafetensorError
from safetensors.numpy import load as load_arrays
from safetensors.numpy import save as save_arrays

from guard.bundle.models import Models
from guard.bundle.store import Blob, Bundle
from guard.detectors.base import Detector, FitInputs, FitReport, TextContext
from guard.detectors.names.index.lexicon import Lexicon
from guard.detectors.names.index.name_entries import add_retained
from guard.detectors.names.index.snapshot import IdentifierIndex
from guard.detectors.names.index.subject_entries import add_subject
from guard.detectors.names.index.writer import IndexWriter
from guard.detectors.names.name_warnings import list_warnings
from guard.detectors.names.rules import NameRules
from guard.detectors.names.session import NamesSession
from guard.subjects.identifiers import Identifier, Subject
from guard.text.vocabulary import english_zipf
from probes.errors import UserError
from probes.progress import track

_SETTINGS_ROLE = "names"
# In several files, since writing or reading one takes a copy of it.
_ARRAYS_BY_ROLE = {
    "names_entries": ("entries",),
    "names_spellings": ("spellings", "prefixes"),
    "names_index": ("postings", "owners", "ids", "removed"),
}
_FEW = 500  # subjects, who are added without copying the index
_BATCH = 10_000


class NamesDetector(Detector):
    name = "names"
    reads = frozenset(["prompt", "turn_boundary", "reply"])

    def __init__(self, index: IdentifierIndex, rules: NameRules, region: str | None, fitted: int | None = None) -> None:
        self.index, self.rules, self.region = index, rules, region
        self._fitted = len(index.ids) if fitted is None else fitted  # the rows that came with the bundle
        self._lexicon = Lexicon(index, rules)

    @classmethod
    def empty(cls, key: bytes, region: str | None) -> Self:
        _load_dictionaries()
        return cls.of(key, region=region)

    @classmethod
    def of(
        cls, key: bytes, subjects: Sequence[Subject] = (), retained: Collection[str] = (), region: str | None = None
    ) -> Self:
        """`retained` names are never taken for a misspelling of a listed one."""
        writer = IndexWriter(IdentifierIndex.empty(key), NameRules(), region)
        for name in retained:
            add_retained(writer, name)
        _write(writer, track(subjects, "Indexing names") if len(subjects) > _BATCH else subjects)
        return cls(writer.flush(), writer.rules, region)

    @classmethod
    def fit(cls, inputs: FitInputs) -> tuple[Self, FitReport] | None:
        if inputs.settings.preset == "paper":
            return None
        retained = {name for record in inputs.retain for name in (record.subject, *record.aliases) if name}
        detector = cls.of(inputs.key, inputs.subjects, sorted(retained), inputs.settings.region)
        return detector, FitReport(warnings=list_warnings(inputs.subjects))

    @classmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        if _SETTINGS_ROLE not in bundle.manifest.files:
            return None
        try:
            settings = bundle.json(_SETTINGS_ROLE)
            rules = NameRules.model_validate(settings["rules"])
            roles = [role for role in _ARRAYS_BY_ROLE if role in bundle.manifest.files]
            arrays = {name: one for role in roles for name, one in load_arrays(bundle.blob(role).data).items()}
            index = IdentifierIndex.from_arrays(bytes.fromhex(settings["key"]), arrays)
            detector = cls(index, rules, settings["region"])
        except (KeyError, TypeError, ValueError, SafetensorError):
            raise UserError(
                f"The bundle {bundle.folder} is damaged, or from a later release: its index of names cannot be read."
            ) from None
        _load_dictionaries()
        return detector

    def save(self) -> dict[str, Blob]:
        rules = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in self.rules}
        blobs = {
            _SETTINGS_ROLE: Blob.of_json({"key": self.index.hash.key.hex(), "region": self.region, "rules": rules})
        }
        arrays = self.index.arrays()
        for role, kinds in _ARRAYS_BY_ROLE.items():
            own = {name: one for name, one in arrays.items() if name.startswith(kinds)}
            blobs[role] = Blob(save_arrays(own), "safetensors")
        return blobs

    def open(self, context: TextContext) -> NamesSession:
        return NamesSession(self, context, self._lexicon)

    def with_subjects(self, added: Sequence[Subject], removed: Collection[str] = ()) -> Self:
        extended = {one.id for one in added if one.extends and not one.needs_second_identifier} - set(removed)
        ids = [*removed, *(subject.id for subject in added if subject.id)]
        index = self.index.without(
            row for id in ids for row in self.index.rows_of(id) if row >= self._fitted or id not in extended
        )
        latest = {subject.id or number: number for number, subject in enumerate(added)}
        writer = IndexWriter(index, self.rules, self.region)
        _write(writer, (one for number, one in enumerate(added) if latest[one.id or number] == number))
        return type(self)(writer.flush(is_few=len(latest) <= _FEW), self.rules, self.region, self._fitted)

    def covers(self, subject_id: str) -> bool:
        return bool(self.index.rows_of(subject_id))


def _write(writer: IndexWriter, subjects: Iterable[Subject]) -> None:
    for count, subject in enumerate(subjects, 1):
        add_subject(writer, subject)
        if count % _BATCH == 0:
            writer.flush()


def _load_dictionaries() -> None:
    """So that neither the first request nor the first new subject waits for them."""
    names = tuple(Identifier("name", name) for name in ("Mark Page", "陈晓东"))
    NamesDetector.of(b"", [Subject("", names)])
    english_zipf("page")
