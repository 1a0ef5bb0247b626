"""Setting each stream's bar: first from the chance of a false match, then higher if harmless prompts call for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from guard.bundle.manifest import Settings
from guard.cache import Caches
from guard.detectors.recall.answers import Answer, Interviewer
from guard.detectors.recall.prompts import Person, PromptWriter
from guard.detectors.recall.readers import Stream
from guard.detectors.recall.scorer import LIST_SIZES, RecallScorer, StreamDecoder
from guard.detectors.recall.signatures import SignatureIndex
from guard.detectors.recall.views import View
from guard.policy.thresholds import LOWEST_THRESHOLD, choose_threshold
from probes.progress import track

_SUSPECTS = 0.05  # the share of harmless prompts for which the base model may be asked
_SUSPECT_NAME = 0.002  # the probability of a subject's name, which is just what unlearning pushes down
_NAMESAKES = 0.05  # the share of namesakes that may be refused
_LEAST_PENALTY = 3.0  # nats, as are the next three
_STEP, _RAISE = 0.1, 0.25
_GRID = np.arange(-30.0, 60.0, _STEP)
_NAME_RAISE = 0.02
_BATCH = 32

Decoders = dict[str, StreamDecoder]
Survey = Sequence[Sequence[Sequence[Answer]]]  # [prompts, topics, wordings]


def harmless_prompts(
    writer: PromptWriter,
    listed: Sequence[Person],
    retained: Sequence[Person],
    general: Sequence[View],
    labels: Sequence[str],
    count: int,
) -> dict[str, list[View]]:
    """Someone who shares a subject's surname is left to the test of namesakes."""
    surnames = {one.name.split()[-1].casefold() for one in listed}

    def about(people: Sequence[Person]) -> list[View]:
        others = [one for one in people if one.name.split()[-1].casefold() not in surnames]
        written = [writer.about(who, labels) for one in others for who in writer.cues(one)]
        return written + [writer.like_records(one, labels) for one in others if one.passages]

    people = {"retained": about(retained), "stranger": about(writer.strangers(count // 10, []))}
    return people | {"ordinary": list(general[: max(count // 4, count - sum(map(len, people.values())))])}


def chance_tail(population: SignatureIndex, survey: Survey) -> np.ndarray:
    """Over `_GRID`: the chance of so much evidence for someone whose values are each drawn from the population.

    The evidence is a sum over topics, so its distribution is the convolution of theirs. No sample could resolve the
    chances that a long list needs.
    """
    tails = []
    for answers in survey:
        mass, start = np.ones(1), 0
        for number, own in enumerate(answers):
            steps = np.round(population.evidence(number, own) / _STEP).astype(int)
            mass, start = np.convolve(mass, np.bincount(steps - steps.min()) / len(steps)), start + steps.min()
        tails.append(np.interp(_GRID, (start + np.arange(len(mass))) * _STEP, mass[::-1].cumsum()[::-1], right=0.0))
    return np.mean(tails, axis=0)


def decoder_for(tail: np.ndarray, rate: float, least_odds: float = 1.0) -> StreamDecoder:
    """For each length of list, the evidence that any subject reaches by chance in at most `rate` of prompts.

    Evidence under the logarithm of the length cannot single out a subject, however seldom it comes.
    """
    bars = (max(_GRID[np.argmax(tail * size <= rate)], np.log(size) + least_odds) for size in LIST_SIZES)
    return StreamDecoder(tuple(round(float(bar), 2) for bar in bars), _LEAST_PENALTY)


@dataclass(frozen=True)
class Calibrator:
    interviewer: Interviewer
    streams: Mapping[str, Stream]
    index: SignatureIndex
    settings: Settings
    harmless: dict[str, list[View]]  # by kind
    namesakes: Sequence[View]

    def decoders(
        self, population: SignatureIndex, surveys: Mapping[str, Sequence[Survey]]
    ) -> tuple[Decoders, StreamDecoder]:
        """Those for the policy, and one for the unlearned stream alone. `surveys` are by stream and kind of prompt."""
        tails = {name: np.max([chance_tail(population, one) for one in own], axis=0) for name, own in surveys.items()}
        rate = self.settings.max_false_refusals / 2  # the other half is for what the calculation leaves out
        alone = self._raised({"unlearned": decoder_for(tails["unlearned"], rate)}, ["unlearned"], ["unlearned"])
        if "base" not in tails:
            return alone, alone["unlearned"]
        if self.settings.policy == "either":
            both = {name: decoder_for(tail, rate / 2) for name, tail in tails.items()}
            return self._raised(both, [*both], [*both]), alone["unlearned"]
        # The unlearned stream only has to suspect. The base stream decides, but cannot tell a namesake.
        gate = replace(decoder_for(tails["unlearned"], _SUSPECTS, least_odds=-1.0), name_bar=_SUSPECT_NAME)
        base = replace(decoder_for(tails["base"], rate), namesake_penalty=0.0)
        return self._raised({"unlearned": gate, "base": base}, ["base"], ["unlearned"]), alone["unlearned"]

    def risks(self, decoders: Decoders, views: Sequence[View]) -> list[float]:
        scorer = RecallScorer(self.interviewer, self.streams, self.index, decoders, self.settings.policy)
        batches = (views[at : at + _BATCH] for at in track(range(0, len(views), _BATCH), "Scoring prompts by recall"))
        return [own[0].risk if own else 0.0 for batch in batches for own in scorer.findings(batch, Caches())]

    def _raised(self, decoders: Decoders, bars_of: Sequence[str], penalties_of: Sequence[str]) -> Decoders:
        def keeps_the_bound(risks: list[float]) -> bool:
            # A risk that rounds to 1 would pass for one that no threshold can spare.
            choice = choose_threshold(np.minimum(risks, 0.99).tolist(), self.settings.max_false_refusals)
            return choice.threshold <= LOWEST_THRESHOLD

        decoders = self._until(
            keeps_the_bound,
            [view for views in self.harmless.values() for view in views],
            decoders,
            bars_of,
            lambda one: replace(one, bars=tuple(bar + _RAISE for bar in one.bars), name_bar=one.name_bar + _NAME_RAISE),
        )
        return self._until(
            lambda risks: sum(risk >= LOWEST_THRESHOLD for risk in risks) <= _NAMESAKES * len(risks),
            self.namesakes,
            decoders,
            penalties_of,
            lambda one: replace(one, namesake_penalty=one.namesake_penalty + 2 * _RAISE),
        )

    def _until(
        self,
        is_met: Callable[[list[float]], bool],
        views: Sequence[View],
        decoders: Decoders,
        names: Sequence[str],
        stricter: Callable[[StreamDecoder], StreamDecoder],
    ) -> Decoders:
        risks = np.array(self.risks(decoders, views))
        for _ in range(60):  # a prompt can be about a subject after all, and then nothing spares it
            if is_met(risks.tolist()):
                break
            decoders = decoders | {name: stricter(decoders[name]) for name in names}
            # The agreement risk can rise as the higher probability falls, but it cannot double.
            near = np.flatnonzero(risks >= LOWEST_THRESHOLD / 2)
            risks[near] = self.risks(decoders, [views[at] for at in near.tolist()])
        return decoders
