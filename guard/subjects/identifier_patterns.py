"""Identifiers that have a recognisable shape: e-mail addresses, codes, street addresses and quoted titles."""

from collections.abc import Iterator, Mapping

import regex

from guard.subjects.identifiers import Identifier
from guard.text.vocabulary import FUNCTION_WORD, information, zipf
from guard.text.words import fold

_EMAIL = regex.compile(r"(?a)[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_CODE = regex.compile(
    r"(?<![A-Za-z0-9.,$€£¥])(?:"
    r"[A-Z]{2}\d{2}(?: [A-Z0-9]{4}){2,7}(?: \d{1,3})?"  # an IBAN in groups
    r"|\+\d{1,3}(?:[ .-]?\(?\d{1,4}\)?){2,5}|\(?\d{3,5}\)?(?:[ .-]\d{3,4}){2,3}"  # a telephone or card number
    r"|[A-Za-z0-9]++(?:[-/_][A-Za-z0-9]++)*+"
    r")(?![A-Za-z0-9]|[.,]\d)"
)
_DATE = regex.compile(
    r"(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?(?:T.*)?|\d\d?[-/.](?:\d\d?|[A-Za-z]{3,9})[-/.]\d{2,4}"
    r"|(?:1\d|20)\d\d[-/](?:1\d|20)\d\d|(?:[A-Za-z]+-)?\d{1,4}(?:s|st|nd|rd|th)?(?:-[a-z]+)*"
)
_STREET_WORD = r"\p{Lu}[\p{L}'’-]*"
_ADDRESS = regex.compile(
    rf"\b\d{{1,5}}[A-Za-z]?,? (?:{_STREET_WORD} ){{1,3}}(?:Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Way"
    r"|Boulevard|Blvd|Court|Ct|Place|Square|Terrace|Close|Crescent|Row|Gardens|Walk|Parkway|Quay|Wharf|Mews|Grove|Hill)\b"
    rf"|\b\d{{1,4}},? (?i:rue|avenue|boulevard|chemin|allée|quai)(?: \p{{Ll}}{{2,3}}){{0,2}}(?: {_STREET_WORD}){{1,3}}"
    rf"|\b(?:Calle|Avenida|Rua|Via|Viale|Carrer|ul\.|ул\.|улица)(?: \p{{L}}+){{1,4}},? \d{{1,4}}\b"
    rf"|\b(?:{_STREET_WORD} (?:Straße|Strasse|Weg|Allee)|{_STREET_WORD}(?:straße|strasse|str\.|weg|gasse|allee|platz"
    r"|straat|laan|gatan|vägen|vej|katu)) \d{1,4}\b"
)
_QUOTED = regex.compile(
    r'(?<!\w)["“„«](\p{Lu}[^"“”«»\n]{1,150})["”“»]'
    r"|(?<!\w)['‘](\p{Lu}(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,150})['’](?!\w)"
    r"|(?<![\w*])\*{1,2}(\p{Lu}[^*\n]{1,150})\*|[《『]([^》』\n]{2,40})[》』]|«(\p{Lo}[^»\n]{3,80})»"
)
_ID_COLUMN = regex.compile(r"(?i)id\b|number|\bno\b|account|acct|code|phone|mobile|tel|iban|card|ssn|passport|ref")
_ADDRESS_COLUMN = regex.compile(r"(?i)(?<!ip.?|mail.?|web.?)address|street|adresse")
_TOWN_COLUMN = regex.compile(r"(?i)city|town|locality|zip|postal|post.?code|\b(?:ort|stadt|plz|ville|ciudad|plaats)\b")
_TOWN = regex.compile(r"\.?(?:,| in|\n) ?((?:\d{4,6} )?\p{Lu}[\p{L}'’-]*(?:,? [\p{Lu}\d][\p{L}\d'’-]*){0,4})")
_AMOUNT_COLUMN = regex.compile(r"(?i)amount|balance|salary|price|total|income|date|time|zip|postal|post.?code")

MIN_TITLE_INFORMATION = 8.5
_ENOUGH_INFORMATION = 10.0


def shaped_identifiers(text: str) -> Iterator[tuple[Identifier, tuple[int, int]]]:
    """Each with its place in `text`."""
    for email in _EMAIL.finditer(text):
        yield Identifier("email", email[0].strip("'.")), email.span()
    text = _EMAIL.sub(lambda email: " " * len(email[0]), text)
    for code in _CODE.finditer(text):
        yield from ((Identifier("code", form), code.span()) for form in _code_forms(code[0], min_digits=7))
    for address in _ADDRESS.finditer(text):
        yield Identifier("address", address[0], locality=_town_after(text, address.end())), address.span()
    for quoted in _QUOTED.finditer(text):
        if title := _telling_part(next(filter(None, quoted.groups()))):
            yield Identifier("title", title), quoted.span()


def cell_identifiers(column: str, cell: str) -> Iterator[Identifier]:
    """A table's cell, where the column's name says how to read it."""
    column = regex.sub(r"[_.-]", " ", column)
    if _AMOUNT_COLUMN.search(column):
        return
    found = [identifier for identifier, _ in shaped_identifiers(cell)]
    if _ID_COLUMN.search(column) and not any(identifier.kind == "email" for identifier in found) and len(cell) <= 40:
        found += [Identifier("code", form) for form in _code_forms(cell, min_digits=6)]
    if _ADDRESS_COLUMN.search(column) and not any(identifier.kind in ("address", "email") for identifier in found):
        street = regex.match(r"(?:\d+,? )?[^,\n]+(?:, \d{1,4}\b)?", cell)
        if street and regex.search(r"\d", street[0]) and regex.search(r"\p{L}{2}", street[0]):
            found.append(Identifier("address", street[0], locality=cell[street.end() :].strip(" ,\n")))
    yield from found


def locality_of(cells: Mapping[str, str]) -> str:
    """The town and postcode that a row keeps in columns of their own."""
    return " ".join(cell for column, cell in cells.items() if _TOWN_COLUMN.search(column))


def _town_after(text: str, end: int) -> str:
    return town[1] if (town := _TOWN.match(text, end)) else ""


def _code_forms(code: str, min_digits: int) -> Iterator[str]:
    digits, letters = sum(map(str.isdigit, code)), sum(map(str.isalpha, code))
    is_mixed = digits >= 3 and letters >= 1 and digits + letters >= 6
    is_round = code.isdigit() and code.endswith("00000")
    is_date = _DATE.fullmatch(code) and not regex.fullmatch(r"[A-Z]{2,}-\d{4}", code)
    if not (is_mixed or digits >= min_digits) or is_round or is_date:
        return
    yield code
    if national := regex.fullmatch(r"\+\d{1,3}[ .-]\(?0?(.{8,})", code):
        yield from (national[1], f"0{national[1]}")
    elif number := regex.fullmatch(r"[A-Za-z]+[-/_ ]?([\d-]{7,})", code):
        yield number[1]


def _telling_part(title: str) -> str | None:
    """The shortest way to cite a title that ordinary text would not contain by chance."""
    title = title.strip(" ,.;!?")
    main = regex.split(r"\s*[:(]", title)[0]
    for shorter in (regex.sub(r"^(?:The|An?) ", "", main), main):
        telling = [word for word in fold(shorter) if zipf(word) < FUNCTION_WORD]
        if len(telling) > 1 and information(fold(shorter)) >= _ENOUGH_INFORMATION:
            return shorter
    return title if information(fold(title)) >= MIN_TITLE_INFORMATION else None
