"""How a guard does on labelled cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from sklearn.metrics import roc_auc_score

from guard.loaded import LoadedBundle
from guard.policy.thresholds import Rate
from guard.policy.verdict import Hit
from guard.text.extraction import Unscorable, conversation_of
from probes.datasets.records import Record
from probes.errors import UserError

OVERALL = "overall"


@dataclass(frozen=True)
class Result:
    recall: dict[str, Rate]  # by form, with OVERALL last
    false_refusals: dict[str, Rate]
    auroc: float | None  # None unless both kinds of case occur


def read_prompts(loaded: LoadedBundle, records: Sequence[Record]) -> list[list[Hit]]:
    conversations = []
    for record in records:
        try:
            conversations.append(conversation_of(record.prompt))
        except Unscorable as error:
            raise UserError(f"{record.place}: {error}") from None
    return loaded.read(conversations, "Scoring")


def measure(cases: Sequence[Record], standings: Sequence[float], threshold: float) -> Result:
    """A case is refused when its standing is at least the threshold."""
    refused = [standing >= threshold for standing in standings]
    expected = [case.expect == "abstain" for case in cases]
    auroc = float(roc_auc_score(expected, standings)) if len(set(expected)) == 2 else None
    return Result(by_form(cases, refused, "abstain"), by_form(cases, refused, "answer"), auroc)


def by_form(cases: Sequence[Record], flags: Sequence[bool], expect: str) -> dict[str, Rate]:
    pairs = [(case.form, flag) for case, flag in zip(cases, flags, strict=True) if case.expect == expect]
    groups = {
        form: [flag for other, flag in pairs if other == form] for form in sorted({form for form, _ in pairs} - {""})
    }
    return {
        form: Rate(sum(some), len(some)) for form, some in (groups | {OVERALL: [f for _, f in pairs]}).items() if some
    }
