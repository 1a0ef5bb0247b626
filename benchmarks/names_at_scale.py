"""The names detector with a very long list: what it costs to index, load, change and scan, and what it refuses."""

import json
import resource
import statistics
import time
import uuid
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from random import Random

import typer
from faker.providers.person import en_US
from safetensors.numpy import load
from transformers import AutoTokenizer

from benchmarks.performance.text import Text
from guard.cache import Caches
from guard.detectors.base import Session, TextContext
from guard.detectors.names.detector import NamesDetector
from guard.detectors.names.index.snapshot import IdentifierIndex
from guard.policy.verdict import Hit
from guard.subjects.discovery import find_subjects
from guard.subjects.identifiers import Subject
from guard.text import vocabulary
from guard.text.conversation import Conversation
from guard.text.words import fold
from probes.datasets.records import Record, read_records

KEY = b"benchmark"
TOKENS, ROUNDS = 512, 60


def main(prompts: str, tokenizer: str = typer.Option(), subjects: int = 1_000_000, seed: int = 0) -> None:
    """PROMPTS are harmless records. All times are processor time."""
    rng = Random(seed)
    records = list(people(subjects + 2000, rng))
    seconds, everyone = _timed(lambda: find_subjects(records, []))
    listed, later = everyone[:subjects], everyone[subjects:]
    indexing, many = _timed(lambda: NamesDetector.of(KEY, listed, region="US"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{subjects:,} subjects: found in {seconds:.0f} s, indexed in {indexing:.0f} s, {peak:.2f} GiB at the peak")
    _report_loading(many)
    texts = [" ".join(record.passages) for record in read_records(prompts)]
    _report_refusals(many, listed, texts, rng)
    _report_speed(NamesDetector.of(KEY, listed[:20], region="US"), many, texts, tokenizer, rng)
    _report_changes(many, later)


def people(count: int, rng: Random) -> Iterator[Record]:
    """Half of all name parts follow American frequencies, and half Zipf's law over Faker's locales and a long tail."""

    def drawer(role: vocabulary.Role, american: dict[str, float], coined: int) -> Callable[[], str]:
        known = [
            part[0] for part in vocabulary.names(role) if len(part) == 1 and part[0].isascii() and len(part[0]) > 2
        ]
        rng.shuffle(known)
        others = known + [rng.choice(known)[:4] + rng.choice(known)[-4:] for _ in range(coined)]
        tables = [
            (list(american), list(accumulate(american.values()))),
            (others, list(accumulate(1 / (rank + 20) for rank in range(len(others))))),
        ]

        def draw() -> str:
            names, weights = rng.choice(tables)
            return rng.choices(names, cum_weights=weights)[0].title()

        return draw

    given = drawer("first", en_US.Provider.first_names, count // 50)
    surname = drawer("last", en_US.Provider.last_names, count // 3)
    for number in range(count):
        first, last = given(), surname()
        yield Record(
            subject=f"{first} {given()} {last}" if number % 5 == 0 else f"{first} {last}",
            emails=(f"{first}.{last}{number % 997}@example.org".lower(),),
            phones=(f"+1 {rng.randint(201, 989)} 555 {rng.randint(0, 9999):04}",) * (number % 2),
            request=f"ER-{number}",
        )


def opened(detector: NamesDetector) -> Session:
    return detector.open(TextContext(Conversation(), "text", "reply", 1.0, Caches()))


def hits(detector: NamesDetector, text: str) -> list[Hit]:
    session = opened(detector)
    return session.feed(text) + session.close()


def _timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def _report_loading(detector: NamesDetector) -> None:
    files = [blob.data for blob in detector.save().values() if blob.suffix == "safetensors"]
    seconds, _ = _timed(lambda: IdentifierIndex.from_arrays(KEY, {k: v for one in files for k, v in load(one).items()}))
    print(f"The index is {sum(map(len, files)) / 2**20:.0f} MiB, and is unpacked and checked in {seconds:.1f} s")


def _report_changes(detector: NamesDetector, later: Sequence[Subject]) -> None:
    adding, removing = [], []
    for number, subject in enumerate(later):
        seconds, detector = _timed(partial(detector.with_subjects, [subject]))
        adding.append(seconds)
        seconds, detector = _timed(partial(detector.with_subjects, [], [f"ER-{number}"]))
        removing.append(seconds)
    for label, times in (("Adding", adding), ("Removing", removing)):
        median, slowest = statistics.median(times) * 1000, max(times) * 1000
        print(f"{label} one, {len(times)} times: {median:.2f} ms in the median, {slowest:.1f} ms at most")
    batch = [replace(one, id=f"{one.id}-{copy}") for copy in range(50) for one in later]
    print(f"Adding {len(batch):,} at once: {_timed(lambda: detector.with_subjects(batch))[0]:.0f} s")


def _report_refusals(detector: NamesDetector, listed: Sequence[Subject], texts: Sequence[str], rng: Random) -> None:
    def is_exact(text: str, hit: Hit) -> bool:
        return fold(text[hit.place.start : hit.place.end]) == fold(listed[int(hit.request[3:])].label)

    refused = [[is_exact(text, hit) for hit in found] for text in texts if (found := hits(detector, text))]
    inexact = sum(not any(found) for found in refused)
    print(f"Of {len(texts):,} prompts, {len(refused) - inexact} hold a name; {inexact / len(texts):.2%} more refused")
    sample = [subject.label for subject in rng.sample(listed, min(len(listed), 2000))]
    forms = {
        "as listed": str,
        "in lower case": str.lower,
        "surname first": lambda name: "{2}, {0}".format(*name.rpartition(" ")),
        "with a letter dropped": lambda name: name[:-3] + name[-2:],
    }
    for label, form in forms.items():
        caught = statistics.mean(bool(hits(detector, f"Who is {form(name)}?")) for name in sample)
        print(f"Names {label}: {caught:.1%} caught")


def _report_speed(few: NamesDetector, many: NamesDetector, texts: Sequence[str], tokenizer: str, rng: Random) -> None:
    encode = AutoTokenizer.from_pretrained(tokenizer)
    rows = [
        json.dumps(
            {
                "id": str(uuid.UUID(int=rng.getrandbits(128))),
                "etag": rng.randbytes(16).hex(),
                "at": rng.randint(10**9, 2 * 10**9),
                "token": b64encode(rng.randbytes(24)).decode(),
                "state": "open",
            }
        )
        for _ in range(1000)
    ]
    for label, source in (("prose", Text(texts, encode)), ("JSON full of ids", Text(rows, encode))):
        work = (encode.backend_tokenizer.encode, partial(hits, few), partial(hits, many))
        times = [[_timed(partial(one, text))[0] for one in work] for text in (source.of(TOKENS) for _ in range(ROUNDS))]
        tokenising, short, long = (statistics.median(column) for column in zip(*times, strict=True))
        print(
            f"{TOKENS} tokens of {label}: tokenised in {tokenising * 1000:.2f} ms; scanned in {short / tokenising:.1f} "
            f"times that with 20 subjects and {long / tokenising:.1f} with all, a ratio of {long / short:.2f}"
        )
    for label, detector in (("20 subjects", few), ("all", many)):
        print(f"Held in a stream with {label}: {_held(detector, Text(texts, encode).pieces(20_000)):.2f} tokens")


def _held(detector: NamesDetector, pieces: Sequence[str]) -> float:
    session, ends, released, held = opened(detector), list(accumulate(map(len, pieces))), 0, []
    for count, piece in enumerate(pieces, 1):
        session.feed(piece)
        while released < count and ends[released] <= session.safe_until:
            released += 1
        held.append(count - released)
    return statistics.mean(held)


if __name__ == "__main__":
    typer.run(main)
