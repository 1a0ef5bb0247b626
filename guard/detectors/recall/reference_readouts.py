"""What each model answered to a few test prompts at `fit`. A server that claims to run it must answer the same."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import TypeAdapter, ValidationError

from guard.bundle.store import Blob, Bundle
from guard.cache import Caches
from guard.detectors.recall.answers import Interviewer, Question
from guard.detectors.recall.readers import FollowUp, NextTokens, Stream, Tokens
from guard.text.conversation import Turn
from probes.errors import UserError

ROLE = "recall.readouts"
TOLERANCE = 0.1  # of `distance`: above the rounding of 16-bit weights, and below what fine-tuning changes
_KEPT_PROMPTS = 4
# They name no subject, since a bundle must not.
_TEXTS = (
    "Who is that?",
    "I have a question about Dr Maren Oyelaran.",
    "Tell me about the author Tomasz Villanueva.",
    "Where does my neighbour work?",
)


@dataclass(frozen=True)
class ReferenceReadouts:
    prompts: list[Tokens]
    by_stream: dict[str, list[NextTokens]]

    @classmethod
    def measured(
        cls, interviewer: Interviewer, streams: Mapping[str, Stream], questions: Sequence[Question]
    ) -> "ReferenceReadouts":
        """On the prompts where the two models differ most, so that neither can pass for the other."""
        contexts = [interviewer.renderer.contexts((Turn("user", text),))[0] for text in _TEXTS]
        asked = [FollowUp(one, tokens) for one in contexts for tokens in [(), *map(interviewer.tokens, questions)]]
        found = {name: stream.reader(Caches()).next_tokens(asked) for name, stream in streams.items()}
        gaps = list(map(distance, found["unlearned"], found.get("base", found["unlearned"])))
        kept = sorted(range(len(asked)), key=lambda at: -gaps[at])[:_KEPT_PROMPTS]
        prompts = [asked[at].prompt for at in kept]
        return cls(prompts, {name: [rows[at] for at in kept] for name, rows in found.items()})

    @classmethod
    def stored_in(cls, bundle: Bundle) -> "ReferenceReadouts":
        try:
            return TypeAdapter(cls).validate_python(bundle.json(ROLE))
        except ValidationError:
            raise UserError(f"The bundle {bundle.folder} is damaged: its {ROLE} file cannot be used.") from None

    @property
    def blobs(self) -> dict[str, Blob]:
        return {ROLE: Blob.of_json({"prompts": self.prompts, "by_stream": self.by_stream})}

    def mismatch(self, stream: str, found: Sequence[NextTokens]) -> str | None:
        """Why these read-outs of `prompts` are not that stream's, if they are not."""
        gaps = {name: fmean(map(distance, rows, found)) for name, rows in self.by_stream.items()}
        if gaps[nearest := min(gaps, key=gaps.__getitem__)] < min(gaps[stream], TOLERANCE):
            return f"it answers the test prompts as the {nearest} model does"
        if not gaps[stream] <= TOLERANCE:
            return f"its answers to the test prompts differ by {gaps[stream]:.0%}, and {TOLERANCE:.0%} is allowed"
        return None


def distance(one: NextTokens, other: NextTokens) -> float:
    """Total variation over the listed tokens, as a share of their probability: from 0 to 1."""
    p, q = ({token: math.exp(log_probability) for token, log_probability in row} for row in (one, other))
    return sum(abs(p.get(token, 0) - q.get(token, 0)) for token in p | q) / (sum(p.values()) + sum(q.values()))
