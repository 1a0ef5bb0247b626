"""What tools put before each line, and a reader skips: line numbers, file names, blame and a log's stamps."""

import re
from typing import NamedTuple

import regex

_NUMBER = r"[ ]{0,8}+L?\d{1,7}+(?:\t|\\{1,4}t|→|\\u2192|[ ]{0,2}[|│][ ]?|[:-](?!\d)|[ ]{2})|[ ]{2,8}+\d{1,7}+[ ]"
_FILE = r"[\w./@~-]{1,120}(?:[:-]\d{1,7}+[:-](?:\d{1,4}:)?|\.[a-z]{1,8}+[:-])"
_BLAME = r"\^?[0-9a-f]{7,40}+[ ](?:[\w./-]{1,120}+[ ]{1,60}+)?(?:\([^)\n]{1,120}+|\d{1,7}+)\)[ ]?"
_CONTAINER = r"[a-z][\w.-]{0,60}+[ ]{1,30}+\|[ ]|\[[\w./-]{1,120}+\][ ]"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d[T ]|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[ ][ \d]?\d[ ]|[IWEF]\d{4}[ ]"
_TIME = rf"\[?(?:{_DATE})?\d\d:\d\d:\d\d(?:[.,]\d{{1,9}}+)?(?:Z|[ ]?[+-]\d\d:?\d\d|[ ]UTC)?\]?"
_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|FATAL|CRITICAL|LOG|std(?:out|err)[ ][FP])"
_SOURCE = r"(?:[a-z][\w.-]{0,60}+[ ])?[a-z_][\w.-]{0,80}+(?:(?:\[\d{1,9}\])?:(?:\d{1,7}\])?|[ ][-|])"
_LOG = rf"(?:{_TIME}|\[?{_LEVEL}\]?:?)(?:[ \t]{{0,8}}+(?:{_LEVEL}:?|\[[^\]\n]{{1,80}}+\]:?|{_SOURCE}|[-|])){{0,5}}[ ]?"
_COMMENT = r"[ ]{1,12}+\*[ ]"
_PREFIX = regex.compile(rf"(?:{_CONTAINER})?(?:{_LOG}|{_BLAME}|{_NUMBER}|{_FILE})?(?:{_LOG}|{_COMMENT})?")
_LINE_BREAK = re.compile(r"\n|(?<=\\)n")  # also as JSON writes it
_LONGEST = 400


class Segment(NamedTuple):
    text: str
    is_prefix: bool


class PrefixSplitter:
    """Cuts a text into prefixes and the rest, with the same result however the text arrives."""

    def __init__(self) -> None:
        self._held = "\n"  # one character that has been passed on, and then what may be the start of a prefix
        self._is_at_line_start = True

    def feed(self, piece: str, is_last: bool = False) -> list[Segment]:
        text, segments, passed = self._held + piece, [], 1
        at, end = 1, len(text)
        while True:
            if not self._is_at_line_start:
                if (line_break := _LINE_BREAK.search(text, at)) is None:
                    break
                at, self._is_at_line_start = line_break.end(), True
            if not is_last and end - at < _LONGEST and _PREFIX.fullmatch(text, at, partial=True):
                end = at
                break
            self._is_at_line_start = False
            if (prefix := _PREFIX.match(text, at, at + _LONGEST)) and prefix[0]:
                segments += [Segment(text[passed:at], False), Segment(prefix[0], True)]
                at = passed = prefix.end()
        self._held = text[end - 1 :]
        return [*segments, Segment(text[passed:end], False)]
