"""Respellings by ear, on which `fit` measures recall."""

import re
from random import Random

_SOUND_ALIKES = [
    pair.split(":")
    for pair in "ee:i i:y y:i ph:f f:ph c:k k:c s:z z:s ou:u u:ou v:w w:v a:e e:a o:a sh:ch j:g ai:ay th:t "  # noqa: SIM905
    "о:а е:и и:ы س:ص ت:ط ذ:ز".split()
]


def respelling(text: str, rng: Random) -> str:
    options = [
        text[: found.start()] + heard + text[found.end() :]
        for written, heard in _SOUND_ALIKES
        for found in re.finditer(written, text)
    ]
    return rng.choice(options) if options else text
