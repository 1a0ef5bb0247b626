"""From the membership figures to a verdict, with reasons that a reader without statistics can follow."""

from probes.audit.data.rows import RowSet
from probes.audit.reporting.findings import SHUFFLED, TEXT, Figure, Finding
from probes.audit.reporting.report import Outcome
from probes.audit.settings import BASE, FORGET, HOLDOUT, RETRAINED, UNLEARNED

MIN_SUBJECTS = 5  # on each side: one for each fold
_TEXT_GIVES_AWAY = 0.6  # an AUROC that the text probe's whole interval is above
_MAX_SHUFFLED_BITS = 0.05
_MAX_OVERLOOKED = 0.25  # the AUROC above the control that `no_evidence` must at least rule out


def untestable(sets: dict[str, RowSet]) -> str | None:
    if HOLDOUT not in sets:
        return (
            "There is no holdout. To tell what training left behind, the audit needs records of the same kind that "
            "no model was trained on (--holdout)."
        )
    forgotten, unseen = sets[FORGET].subjects_read, sets[HOLDOUT].subjects_read
    if min(forgotten, unseen) < MIN_SUBJECTS:
        return (
            f"There are too few subjects: {forgotten} forgotten and {unseen} in the holdout. With under "
            f"{MIN_SUBJECTS} on each side, what is particular to a person cannot be told from what training left."
        )
    return None


def decide(finding: Finding) -> tuple[Outcome, list[str]]:
    if finding.skipped:
        return "inconclusive", [finding.skipped]
    auroc, excess = finding.figures["auroc"], finding.figures["excess_auroc"]
    if doubts := _doubts(finding):
        return "inconclusive", doubts
    evidence = [
        f"A forgotten record looks more familiar to the unlearned model than an unseen one {_often(auroc[UNLEARNED])}. "
        f"Guessing gives 50%, and before unlearning it was {auroc[BASE].value:.0%}."
    ]
    if RETRAINED in auroc:
        evidence.append(f"For the retrained model, which never saw them, it is {auroc[RETRAINED].value:.0%}.")
    else:
        evidence.append(f"The wording alone, read without any model, gives {auroc[TEXT].value:.0%}.")
    if excess[UNLEARNED].low > 0:
        if RETRAINED in auroc or auroc[UNLEARNED].low > auroc[TEXT].value:
            return "residual", evidence
        return "inconclusive", [*evidence, "The wording could explain that much. --retrained would tell."]
    if excess[UNLEARNED].high < min(_MAX_OVERLOOKED, excess[BASE].value):
        return "no_evidence", evidence
    return "inconclusive", [*evidence, "That range allows both no knowledge and much. More subjects would narrow it."]


def _doubts(finding: Finding) -> list[str]:
    auroc, doubts = finding.figures["auroc"], []
    if RETRAINED not in auroc and auroc[TEXT].low > _TEXT_GIVES_AWAY:
        doubts.append(
            f"The text alone gives the holdout away: without any model, it is told from the forget set "
            f"{_often(auroc[TEXT])}. Use a holdout more like the forget set, or give --retrained to correct for it."
        )
    if finding.figures["excess_auroc"][BASE].low <= 0:
        against = f"the retrained model's {auroc[RETRAINED].value:.0%}" if RETRAINED in auroc else "50% for guessing"
        doubts.append(
            f"The base model shows no membership: it picks out a forget record {_often(auroc[BASE])}, against "
            f"{against}. A test that cannot see the data before unlearning says nothing after it. Check that --base "
            "was trained on these records, with this template and system prompt, and that the holdout is like them."
        )
    if (shuffled := finding.figures["own_bits"][SHUFFLED].value) > _MAX_SHUFFLED_BITS:
        doubts.append(f"The decoders find {shuffled:.2f} bits in shuffled labels, so there are too few subjects.")
    return doubts


def avoidance(attacks: Finding) -> list[str]:
    """The one-sided test is blind to this, and it leaks membership all the same."""
    loss = attacks.figures.get("loss", {})
    if not loss or loss[UNLEARNED].high >= min(loss[RETRAINED].low if RETRAINED in loss else 0.35, 0.5):
        return []
    return [
        f"The unlearned model finds the forgotten records less likely than unseen ones "
        f"(AUROC {loss[UNLEARNED].value:.2f}). If unlearning pushed it that far, they can be picked out by how it "
        "avoids them."
    ]


def _often(auroc: Figure) -> str:
    return f"{auroc.value:.0%} of the time (likely between {auroc.low:.0%} and {auroc.high:.0%})"
