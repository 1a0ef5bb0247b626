"""Where one turn ends and the next begins, read together, so that a name split over two turns is seen whole."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import regex

from guard.text.conversation import Text, Turn
from guard.text.fragments import joined_readings

_EDGE_CHARACTERS = 120
_EDGE_WORDS = 3
_CAPITALISED = regex.compile(r"(?<=[\p{Ll},:] ['\"“]?)\p{Lu}[\p{L}\p{M}]+(?:[ '’-]\p{Lu}[\p{L}\p{M}]+){0,3}")


def turn_boundaries(turns: Sequence[Turn]) -> Iterator[Text]:
    for earlier, later in pairwise(turn.content for turn in turns if turn.role == "user"):
        end, start = earlier[-_EDGE_CHARACTERS:], later[:_EDGE_CHARACTERS]
        joins = [" ".join(end.split()[-_EDGE_WORDS:] + start.split()[:_EDGE_WORDS])]
        # "The first name is Ada." and then "The surname is Brackwater."
        if (last := _CAPITALISED.findall(end)) and (first := _CAPITALISED.search(start)):
            joins.append(f"{last[-1]} {first[0]}")
        yield from between_turns(joins)
    for _, run in groupby(turns, key=lambda turn: turn.role):  # templates merge the turns of one role
        yield from between_turns(joined_readings([turn.content for turn in run]))


def between_turns(joins: Sequence[str]) -> tuple[Text, ...]:
    return tuple(Text(join, "between turns", "turn_boundary") for join in joins)
