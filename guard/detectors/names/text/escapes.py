"""Undoing what programs do to text: JSON, URL, HTML and mail escapes, terminal colours, tags and wrapped words."""

import html
import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

import regex

# Control characters stand for markup. \n, \r and \t keep marks of their own, since C:\tobias holds no tab.
CELL, ROW, BLOCK_END = "\x1f", "\x1e", "\x1d"
ESCAPED_BLANKS = {"n": "\x11", "r": "\x12", "t": "\x13"}

_INLINE_TAGS = "b|i|u|em|strong|mark|wbr"
_CELL_TAGS = "td|th|dd|dt|span|label|p|a|div|font|h[1-6]"
_ROW_TAGS = "tr|li|table|dl|article"
_SLASHES = r"\\{1,16}"
_NEWLINE = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
_HEX = "[0-9a-fA-F]"
_WINDOWS_CONTINUATIONS = re.escape(bytes(range(0x80, 0xC0)).decode("cp1252", "ignore"))


def _utf8(mark: str) -> str:
    more = rf"(?:{mark}[89abAB]{_HEX})"
    return rf"{mark}(?:[cdCD]{_HEX}{more}|[eE]{_HEX}{more}{{2}}|[fF][0-4]{more}{{3}})"


# More text must never change a match, only complete one. So every alternative has a definite end.
_PATTERN = r"(?=[\\%=&<\x1b@$!ÃÄÅ-])(?:" + "|".join(
    (
        rf"(?P<colour>(?:\x1b|{_SLASHES}(?:u001[bB]|x1[bB]|033|e))\[[0-9;]{{0,24}}[A-Za-z])",
        rf"(?P<utf16>{_SLASHES}u[dD][89abAB]{_HEX}{{2}}{_SLASHES}u[dD][c-fC-F]{_HEX}{{2}}"
        rf"|{_SLASHES}u(?![dD][89a-fA-F]|001[bB]){_HEX}{{4}}|{_SLASHES}u001[bB](?=[^\[]))",
        rf"(?P<utf8>{_utf8('%(?:25)?')}|{_utf8('=')}|{_utf8(_SLASHES + 'x')})",
        rf"(?P<byte>%(?:25)?(?!25)[0-7]{_HEX}|=3D|=(?:2[0CE7]|40)(?=[A-Za-z=\r\n])"
        rf"|[%=][C-F][0-9A-F](?=[a-z _][a-zA-Z =%_])|{_SLASHES}x(?:[2-7]{_HEX}|[a-fA-F]{_HEX}(?=[^\\])))",
        rf"(?P<octal>{_SLASHES}3[0-3][0-7]{_SLASHES}2[0-7]{{2}})",
        rf"(?P<wrap>(?<!=)={_NEWLINE}|(?<=[^\W\dA-Z_])-[ ]?{_NEWLINE}[ ]{{0,8}}(?=[a-zß-ÿа-я]))",
        rf"(?P<blank>{_SLASHES}[nrt])",
        r"(?P<entity>&(?:amp;)?(?!amp;)#?[0-9a-zA-Z]{1,10};|&amp;(?=[^#a-zA-Z]))",
        rf"(?P<inline></?(?i:{_INLINE_TAGS})/?>)",
        r"(?P<line_break><(?i:br)[ ]?/?>)",
        r"(?P<block_end></(?i:div)>)",
        rf"(?P<cell></?(?i:{_CELL_TAGS})(?:>|(?=[ ])))",
        rf"(?P<row></?(?i:{_ROW_TAGS})(?:>|(?=[ ])))",
        rf"(?P<mojibake>[ÃÄÅ][{_WINDOWS_CONTINUATIONS}])",
        r"(?P<leet>(?<=[A-Za-z])@(?=[a-z0-9@$!]{0,16}[.]?[ ?,'\n])|(?<=[a-z!@])\$|\$(?=[a-z]{2})"
        r"|(?<=[A-Za-z])!(?=[a-z$@]))",
    )
) + ")"  # fmt: skip
_ESCAPE, _UNFINISHED = re.compile(_PATTERN), regex.compile(_PATTERN)
_MAY_OPEN = re.compile(r"[\\%=&<\x1b@$!ÃÄÅ-]")
_LONGEST = 96
_FIXED = {"colour": "", "wrap": "", "inline": "", "line_break": " ", "block_end": BLOCK_END, "cell": CELL, "row": ROW}


class _Replacement(NamedTuple):
    start: int  # in the decoded text
    end: int
    original_start: int
    original_end: int


class Unescaper:
    """Decodes a text piece by piece, with the same result however it is cut, and maps offsets back."""

    def __init__(self) -> None:
        self._held = " "  # one character that is already decoded, and then what may be the start of an escape
        self._read = self._written = 0
        self._replacements = [_Replacement(0, 0, 0, 0)]

    def feed(self, piece: str, is_last: bool = False) -> str:
        text = self._held + piece + "\n" * is_last
        decoded, position, origin = [], 1, self._read - 1
        for escape in _ESCAPE.finditer(text, 1) if _MAY_OPEN.search(text, 1) else ():
            start, end = escape.span()
            if not is_last and start > len(text) - _LONGEST and _unfinished_from(text, position, start) < start:
                break
            meaning = _meaning(escape)
            decoded += [text[position:start], meaning]
            at = self._written + start - position
            self._written, position = at + len(meaning), end
            self._replacements.append(_Replacement(at, self._written, origin + start, origin + end))
        end = len(text) if is_last else _unfinished_from(text, position, len(text))
        self._written += end - position
        self._read, self._held = origin + end, text[end - 1 :]
        return "".join(decoded) + text[position:end]

    def original_start(self, offset: int) -> int:
        before = self._replacements[bisect_right(self._replacements, (offset + 1,)) - 1]
        return before.original_start if offset < before.end else before.original_end + offset - before.end

    def original_end(self, offset: int) -> int:
        before = self._replacements[max(0, bisect_left(self._replacements, (offset,)) - 1)]
        return before.original_end + max(0, offset - before.end)

    def forget_before(self, offset: int) -> None:
        del self._replacements[: max(0, bisect_left(self._replacements, (offset,)) - 1)]

    def copy(self) -> "Unescaper":
        other = Unescaper()
        vars(other).update(vars(self), _replacements=list(self._replacements))
        return other


def _unfinished_from(text: str, position: int, end: int) -> int:
    for opening in _MAY_OPEN.finditer(text, max(position, len(text) - _LONGEST), end):
        if _UNFINISHED.match(text, opening.start(), partial=True):
            return opening.start()
    return end


def _meaning(escape: re.Match[str]) -> str:
    text = escape[0]
    match escape.lastgroup:
        case "utf16":
            return bytes.fromhex(re.sub(r"\\+u", "", text)).decode("utf-16-be")
        case "utf8":
            return bytes.fromhex(re.sub(r"%25|[%=\\x]", "", text)).decode("utf-8", "replace")
        case "byte":
            return chr(int(text[-2:], 16))
        case "octal":
            return bytes(int(digits, 8) for digits in re.findall(r"\d+", text)).decode("utf-8", "replace")
        case "blank":
            return ESCAPED_BLANKS[text[-1]]
        case "entity":
            # Old HTML reads "&notable;" as "¬able;", which would swallow the start of a word.
            meaning = html.unescape(html.unescape(text))
            return meaning if len(meaning) <= 2 else text
        case "mojibake":
            return text.encode("cp1252").decode("utf-8")
        case "leet":
            return {"@": "a", "$": "s", "!": "i"}[text]
    return _FIXED[str(escape.lastgroup)]
