"""The tokens that matchers look at. One that looks past the last of them is stopped, and run again with more."""

import re
from typing import NamedTuple

from guard.detectors.names.index.lexicon import Lexicon
from guard.detectors.names.text.tokens import END, Token, Tokeniser

LOOK_BEHIND = 16  # tokens that a matcher may count on, before the one that it starts at


class NeedsMoreText(Exception):
    """So what a matcher finds cannot depend on how the text was cut, and a stream holds back just what it must."""


class TokenMatch(NamedTuple):
    subject: int
    first: int  # tokens
    last: int
    is_exact: bool = True


class LabelledValue(NamedTuple):
    start: int  # in characters
    role: int
    completes: bool  # the name that the labelled value before it began


class TokenWindow:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self.index, self.rules = lexicon, lexicon.index, lexicon.rules
        self.tokeniser = Tokeniser(lexicon)
        self.tokens: list[Token] = []
        self.is_closed = False
        self.last_labelled = LabelledValue(-1, 0, False)
        tenfolds = self.rules.tenfolds(len(self.index))
        self.exact_bar = tenfolds * self.rules.exact_bar_per_tenfold
        self.tolerant_bar = self.rules.base_bar + tenfolds * self.rules.tolerant_bar_per_tenfold

    def bar(self, cost: float) -> float:
        """The digits of surprise that a mention needs, if it is not the name just as it was listed."""
        return max(self.exact_bar, self.tolerant_bar + cost) if cost else self.exact_bar

    def at(self, position: int, stop: re.Pattern[str] | None = None) -> Token:
        """END outside the text, or if `stop` is found in the gap before the token. No longer gap may lack it."""
        if position < len(self.tokens):
            token = self.tokens[position] if position >= 0 else END
            return END if stop and stop.search(token.gap) else token
        if self.is_closed or (stop and stop.search(self.tokeniser.gap)):
            return END
        raise NeedsMoreText

    def gap_before(self, position: int) -> str:
        """The end of the text counts as a blank line."""
        if position == len(self.tokens) and self.is_closed:
            return self.tokeniser.gap + END.gap
        return self.at(position).gap
