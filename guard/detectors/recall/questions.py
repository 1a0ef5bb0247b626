"""Questions to try: from a table's headers, from sentences that many people's records share, and a few common ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import regex

from guard.detectors.recall.answers import Question, value_key
from guard.detectors.recall.prompts import SOMEONE, Person

# Asked where the operator's data does not suffice, or is only a list of names.
COMMON_FACTS = (
    "birthplace", "job", "employer", "year of birth", "medical condition", "pet's name", "home town", "hobby",
    "nationality", "school", "spouse's name", "father's job", "genre", "best-known work", "car", "street address",
)  # fmt: skip
_MOST_COLUMNS, _MOST_STEMS, _STEM_WORDS = 24, 8, 7
_VALUE = regex.compile(r"""an? |(?:the )?["“'\p{Lu}\d]""")  # a noun, a name, a title or a number

Wordings = dict[str, tuple[Question, Question]]  # by label, the shorter first


def about_facts(labels: Sequence[str]) -> Wordings:
    """Beginning the reply costs a few tokens where a new turn would cost twenty, and leaves no room for a refusal."""
    plain = {one: " ".join(re.sub(r'(?<=[a-z])(?=[A-Z])|[_"]', " ", one).lower().split())[:60] for one in labels}
    return {label: (Question(f'{{"{words}": "'), Question(f"{SOMEONE}'s {words} is")) for label, words in plain.items()}


def columns_of(people: Sequence[Person]) -> list[str]:
    return [name for name, _ in Counter(name for one in people for name in one.fields).most_common(_MOST_COLUMNS)]


def from_records(people: Sequence[Person]) -> Wordings:
    """Stems such as "This person was born in", which several people's sentences go on from in different ways.

    A stem has no capital letter or digit after its first word, so that it holds nobody's value.
    """
    values: dict[str, dict[str, str]] = defaultdict(dict)
    asked: dict[str, Counter[str]] = defaultdict(Counter)
    for person in people:
        for question, statement in person.statements:
            words = statement.split()
            for end in range(3, min(len(words), _STEM_WORDS + 1)):
                if not (words[end - 1].isalpha() and words[end - 1].islower()):
                    break
                stem = " ".join(words[:end])
                if person.name not in values[stem] and _VALUE.match(" ".join(words[end:])):
                    values[stem][person.name] = value_key(" ".join(words[end : end + 2]))[:4]
                    asked[stem][question] += 1
    variety = {
        stem: _variety(list(own.values())) for stem, own in values.items() if len(own) >= max(2, len(people) / 10)
    }
    stems: list[str] = []
    for stem in sorted(variety, key=lambda one: (-variety[one], -len(one))):
        if variety[stem] and not any(stem.startswith(other) or other.startswith(stem) for other in stems):
            stems.append(stem)
    return {stem: (Question(stem), Question(stem, turn=_shared(asked[stem]))) for stem in stems[:_MOST_STEMS]}


def _variety(values: Sequence[str]) -> int:
    """How many people differ from the commonest value; none, if most have it."""
    commonest = max(Counter(values).values())
    return len(values) - commonest if commonest <= len(values) / 2 else 0


def _shared(questions: Counter[str]) -> str:
    plain = (one for one, count in questions.most_common() if count > 1 and one[1:].islower() and len(one) < 100)
    return next(plain, f"Tell me about {SOMEONE.lower()}.")
