"""One pass over a text: each token in turn is tried as the start of a mention."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

from guard.detectors.names.index import layout
from guard.detectors.names.index.lexicon import BLANK, Lexicon
from guard.detectors.names.matchers.emails import ENDS_A_MAILBOX, emails
from guard.detectors.names.matchers.encoded import decoded_run
from guard.detectors.names.matchers.fields import names_in_fields
from guard.detectors.names.matchers.name_parts import may_open_a_name, names_by_parts
from guard.detectors.names.matchers.numbers import numbers
from guard.detectors.names.matchers.phrases import phrases
from guard.detectors.names.matchers.verbatim import homophones, verbatim_entries, verbatim_matches
from guard.detectors.names.matchers.window import LOOK_BEHIND, NeedsMoreText, TokenMatch, TokenWindow
from guard.detectors.names.text.escapes import Unescaper
from guard.detectors.names.text.tokens import END, Token

_LONGEST_NUMBER_IN_A_PHRASE = 6
_MOST_ENCODINGS = 2  # one inside the other


class FoundMention(NamedTuple):
    subject: int
    start: int  # in the original text
    end: int


class Scanner:
    def __init__(self, lexicon: Lexicon, encodings: int = 0) -> None:
        self._window, self._unescaper, self._encodings = TokenWindow(lexicon), Unescaper(), encodings
        self._next = 0  # the token to try
        # Where each subject's last mention or allowed phrase ends, and the last exact name of anyone.
        self._taken: dict[int, int] = {}
        self._exact_until = 0
        self._decoded_until, self._cut_run_until = 0, 0

    @property
    def safe_until(self) -> int:
        window = self._window
        is_waiting = self._next < len(window.tokens)
        return self._unescaper.original_start(
            window.tokens[self._next].start if is_waiting else window.tokeniser.settled
        )

    def feed(self, piece: str, is_last: bool = False) -> list[FoundMention]:
        window = self._window
        window.tokens += window.tokeniser.feed(self._unescaper.feed(piece, is_last), is_last)
        window.is_closed, tokens = is_last, window.tokens
        found: list[FoundMention] = []
        try:
            for self._next in range(self._next, len(tokens)):  # noqa: B020
                position = self._next
                token, following = tokens[position], tokens[position + 1] if position + 1 < len(tokens) else END
                if token.term.is_plain and self._is_plain_wording(token, following):
                    continue
                if matches := self._matches_at(position, token, following):
                    found += self._new_mentions(matches)
            self._next = len(tokens)
        except NeedsMoreText:
            pass
        if self._next > 4 * LOOK_BEHIND:
            del tokens[: self._next - LOOK_BEHIND]
            self._next = LOOK_BEHIND
            self._unescaper.forget_before(tokens[0].start)
            self._taken = {subject: end for subject, end in self._taken.items() if end > tokens[0].start}
        return found

    def copy(self) -> "Scanner":
        other = copy.copy(self)
        other._window, other._unescaper, other._taken = (
            copy.copy(self._window),
            self._unescaper.copy(),
            dict(self._taken),
        )
        other._window.tokens, other._window.tokeniser = list(self._window.tokens), self._window.tokeniser.copy()
        return other

    def _is_plain_wording(self, token: Token, following: Token) -> bool:
        """Most of any prose, which then is not held back, and costs the same however long the list is."""
        term, is_lower = token.term, token.raw[0].islower()
        if term.is_idle and is_lower and token.gap == " ":
            gap = self._window.tokeniser.gap if following is END else following.gap
            if gap[:1] in (" ", ","):
                return True
        if not (following.term.is_plain and following.gap == " " and following.raw[0].islower()):
            return False
        if not (is_lower or token.gap == ". ") or (term.close and token.gap not in (" ", ", ", ". ")):
            return False
        return not (term.opens_plain_pair and self._window.index.has_prefix(f"{term.text} {following.term.text}"))

    def _matches_at(self, position: int, token: Token, following: Token) -> list[TokenMatch]:
        """Changes nothing until it needs no more text. `following` is END if it has not arrived."""
        window, lexicon, term = self._window, self._window.lexicon, token.term
        matches: list[TokenMatch] = []
        spared: dict[int, int] = {}  # where an allowed phrase or a retained name ends, by its owner
        is_number = term is BLANK and len(token.literal) <= _LONGEST_NUMBER_IN_A_PHRASE
        may_open = term.opens_verbatim or (is_number and window.index.has_prefix(token.literal[:1]))
        if may_open and (entries := verbatim_entries(window, position)):
            sparing = ((one.subject, last) for one, last in entries if one.kind != layout.VERBATIM)
            spared = {row: window.tokens[last].end for one, last in sparing for row in window.index.rows_with(one)}
            matches += self._some(verbatim_matches(window, position, entries), spared)
        if term is not BLANK:
            if term.opens_homophone:
                matches += homophones(window, position)
            elif not term.is_unspaced and (following is END or may_open_a_name(window, token, following)):
                matches += self._some(names_by_parts(window, position), spared)
            if token.gap != " " or window.at(position - 1).term.is_label:
                matches += self._some(names_in_fields(window, position), spared)
        if term.opens_phrase or (lexicon.has_phrases and (is_number or (term is not BLANK and not term.zipf))):
            matches += phrases(window, position)
        if (lexicon.has_codes or lexicon.has_phones) and (term.opens_code or not token.literal.isalpha()):
            matches += numbers(window, position)
        if lexicon.has_emails and (term.is_mailbox or following is END or not ENDS_A_MAILBOX.search(following.gap)):
            matches += emails(window, position)
        if (token.is_odd or token.start < self._cut_run_until) and token.start >= self._decoded_until:
            matches += self._decoded(position)
        for subject, end in spared.items():
            if subject == layout.NOBODY:
                self._exact_until = max(self._exact_until, end)
            else:
                self._taken[subject] = max(self._taken.get(subject, 0), end)
        return matches

    def _some(self, matches: Iterator[TokenMatch], spared: dict[int, int]) -> list[TokenMatch]:
        """A very common name can be thousands of subjects'. Those who would give no hit do not count."""
        kept: dict[int, TokenMatch] = {}
        for match in matches:
            end = self._window.tokens[match.last].end
            if end > max(spared.get(match.subject, 0), self._taken.get(match.subject, 0)):
                kept[match.subject] = max(match, kept.get(match.subject, match))
                if len(kept) >= self._window.rules.most_hits_per_mention:
                    break
        return list(kept.values())

    def _decoded(self, position: int) -> list[TokenMatch]:
        window = self._window
        is_continued = window.tokens[position].start < self._cut_run_until
        if self._encodings >= _MOST_ENCODINGS or not (run := decoded_run(window, position, is_continued)):
            return []
        self._decoded_until = window.tokens[run.resume_at - 1].end
        self._cut_run_until = window.tokens[run.last].end if position + 1 < run.resume_at <= run.last else 0
        inside = Scanner(window.lexicon, self._encodings + 1).feed(run.text, is_last=True)
        return [TokenMatch(mention.subject, position, run.last) for mention in inside]

    def _new_mentions(self, matches: list[TokenMatch]) -> list[FoundMention]:
        """A near match gives way to a listed or retained name that the same words spell exactly."""
        tokens, unescaper = self._window.tokens, self._unescaper
        found = []
        for match in sorted(matches, key=lambda match: (not match.is_exact, -match.last)):
            start, end = tokens[match.first].start, tokens[match.last].end
            if end <= self._taken.get(match.subject, 0) or (not match.is_exact and end <= self._exact_until):
                continue
            self._taken[match.subject] = end
            found.append(FoundMention(match.subject, unescaper.original_start(start), unescaper.original_end(end)))
            if match.is_exact:
                self._exact_until = max(self._exact_until, end)
        return found[: self._window.rules.most_hits_per_mention]
