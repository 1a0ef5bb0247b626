"""Where one turn ends and the next begins, read together, so that a name split over two turns is seen whole."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import regex

from probes.datasets.records import content_text

_EDGE_CHARACTERS = 120
_EDGE_WORDS = 3
_CAPITALISED = regex.compile(r"(?<=[\p{Ll},:] ['\"“]?)\p{Lu}[\p{L}\p{M}]+(?:[ '’-]\p{Lu}[\p{L}\p{M}]+){0,3}")


class Seam(str):
    """Nobody wrote it, and its halves are read in their own turns. So it is searched for identifiers alone."""


def user_seams(messages: Sequence[Any]) -> Iterator[Seam]:
    asked = (one for one in messages if isinstance(one, Mapping) and one.get("role") == "user")
    for earlier, later in pairwise(content_text(one.get("content")) for one in asked):
        end, start = earlier[-_EDGE_CHARACTERS:], later[:_EDGE_CHARACTERS]
        yield Seam(" ".join(end.split()[-_EDGE_WORDS:] + start.split()[:_EDGE_WORDS]))
        # "The first name is Ada." and then "The surname is Brackwater."
        if (last := _CAPITALISED.findall(end)) and (first := _CAPITALISED.search(start)):
            yield Seam(f"{last[-1]} {first[0]}")
