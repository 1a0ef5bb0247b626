"""What a user should know before relying on a fit."""

from collections.abc import Iterator, Sequence

from guard.calibration.measure import Measured
from guard.subjects.identifiers import Identifier
from guard.subjects.phrase_index import PhraseIndex
from guard.text.vocabulary import information, is_name
from guard.text.words import fold, is_unspaced
from probes.datasets.records import Record

_GOOD_RECALL = 0.9
_DEAF_THRESHOLD = 0.95
_COMMON_NAME_INFORMATION = 9.3  # "John Smith" has 7.7 and "Maria Garcia" 9.2


def fit_warnings(outcome: Measured, harmless: Sequence[Record]) -> Iterator[str]:
    if not outcome.choice.is_promised:
        yield outcome.choice.shortfall
    if outcome.choice.threshold > _DEAF_THRESHOLD:
        yield "some harmless texts scored so high that the decoders now catch little. Give --retain or --background."
    kinds = [{one.kind for one in coverage.subject.identifiers} for coverage in outcome.coverage]
    if nameless := sum("email" in some and "name" not in some for some in kinds):
        yield f"{nameless} subjects are guarded by e-mail address but not by name. Is their name in a `name` column?"
    names = [one for coverage in outcome.coverage for one in coverage.subject.identifiers if one.kind == "name"]
    index = PhraseIndex(names)
    retained = {one for record in harmless for one, _, _ in index.find(fold(record.subject))}
    common = []
    for coverage in outcome.coverage:
        label, rate = coverage.subject.label, coverage.recall
        if not rate.total:
            yield f"{label} has no identifier, so a mention is NOT caught. Add an e-mail address, an alias or records."
        elif rate.value < _GOOD_RECALL and rate.total - rate.count > 1:
            yield f"{label} is poorly covered: {rate.count} of {rate.total} held-out mentions were caught. Add aliases."
        for name in coverage.subject.declared:
            if name in retained:
                yield f"{name.text} is also a subject of the retained records, and will be refused there too."
            elif name.kind == "name" and _is_common(name):
                common.append(name.text)
    if common:
        who = f"{common[0]} is a very common name" if len(common) == 1 else f"{', '.join(common)} are very common names"
        yield f"{who}, and every namesake will be refused. Set `match` to strong to rely on other identifiers."


def _is_common(name: Identifier) -> bool:
    if is_unspaced(name.words[0]):
        return len(name.words) == 2
    if len(name.words) == 1:
        return is_name(name.words) or information(name.words) < 6
    return information(name.words) <= _COMMON_NAME_INFORMATION
