"""The default guard: a decoder on each stream that recognises the identifiers, and the list beside them."""

from collections.abc import Sequence
from random import Random

from guard.calibration import Calibration
from guard.fitting.features import tap_passages
from guard.fitting.held_out import HeldOut, held_out_text
from guard.fitting.lexicon import Lexicon
from guard.fitting.outcome import Coverage, Outcome
from guard.fitting.passages import PassageMaker
from guard.fitting.phrases import PhraseIndex
from guard.fitting.split import split
from guard.fitting.strangers import Strangers, everyday_phrases
from guard.fitting.training import STEPS, Labels, train_decoder
from guard.identifiers import Subject
from guard.manifest import Settings
from guard.name_list import NameList
from guard.readers import Reading, WordReader
from guard.rule import Rule
from guard.scoring import read_groups
from guard.thresholds import LOWEST_THRESHOLD, Rate
from guard.words import fold
from probes.progress import say
from probes.records import Record
from probes.streams import STREAMS, Streams

_MIN_STEPS = 300
_USUAL_UNITS = 600  # what 20 subjects and their titles come to


def fit_default(
    streams: Streams,
    subjects: Sequence[Subject],
    forget: Sequence[Record],
    harmless: Sequence[Record],
    key: bytes,
    settings: Settings,
    seed: int,
    effort: float,
) -> Outcome:
    rng = Random(seed)
    identifiers = [one for subject in subjects for one in subject.identifiers]
    index = PhraseIndex(identifiers)
    # A retained record that mentions a forgotten subject is rightly refused, so it cannot count as harmless.
    seen, unseen = split([r for r in harmless if not any(index.occurs_in(fold(t)) for t in (r.subject, *r.passages))])
    spared = seen.people + unseen.people + everyday_phrases(one for one in identifiers if one.kind == "name")
    name_list = NameList.build(key, [one for one in identifiers if one.is_listed], spared)

    lexicon = Lexicon.of([one for one in identifiers if one.is_decoded], spared)
    texts = [fold(text) for text in (*seen.passages, *(passage for record in forget for passage in record.passages))]
    passages = PassageMaker(lexicon, streams.tokens, rng, effort).make(texts, Strangers(seen.people, held_out=False))
    say(f"Reading {sum(map(len, passages)):,} words through block {settings.layer} of both models")
    more_for_a_long_list = min(2.0, max(1.0, len(lexicon.units) / _USUAL_UNITS) ** 0.5)
    labels, steps = Labels.of(passages, lexicon), max(_MIN_STEPS, int(STEPS * effort * more_for_a_long_list))
    decoders = [
        train_decoder(features, labels, lexicon, steps, seed + number, STREAMS[number])
        for number, features in enumerate(tap_passages(passages, streams))
    ]
    reader = WordReader(streams, decoders, name_list)
    return _calibrated(reader, subjects, held_out_text(subjects, unseen, name_list, rng, effort), settings)


def _calibrated(reader: WordReader, subjects: Sequence[Subject], held_out: HeldOut, settings: Settings) -> Outcome:
    groups = [held_out.long, *held_out.harmless.values(), *held_out.mentions]
    long_readings, *readings = read_groups(reader, groups, "Scoring held-out text")
    short_readings, mentions = readings[: len(held_out.harmless)], readings[len(held_out.harmless) :]
    rule = Rule(LOWEST_THRESHOLD, settings.policy)

    def standings(some: Sequence[Reading]) -> list[float]:
        return [rule.standing([reading]) for reading in some]

    harmless, long = dict(zip(held_out.harmless, map(standings, short_readings), strict=True)), standings(long_readings)
    calibration = Calibration(harmless, long, [one for some in mentions for one in standings(some)])
    choice = calibration.choose(settings.max_false_refusals)
    coverage = [
        Coverage(
            subject,
            Rate.refused([rule.verdict([reading]).risk for reading in some], choice.threshold),
            Rate.refused(standings(some), choice.threshold),
        )
        for subject, some in zip(subjects, mentions, strict=True)
    ]
    return Outcome(reader, choice, calibration, coverage)
