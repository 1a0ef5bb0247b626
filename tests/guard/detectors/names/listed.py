"""Invented people, model-written, and a way to scan a text for them."""

from dataclasses import replace
from functools import cache

from guard.cache import Caches
from guard.detectors.base import TextContext
from guard.detectors.names.detector import NamesDetector
from guard.subjects.discovery import subject_of
from guard.text.conversation import Conversation
from probes.datasets.records import Record

RECORDS = {
    "odile": Record(
        subject="Odile Marchetard",
        emails=("o.marchetard77@example.org",),
        phones=("+49 89 99998 412",),
        codes=("730215", "ZK-4471903", "DE89 3704 0044 0532 0130 00"),
        text='She wrote "Saltmarsh Lullabies for Lighthouse Keepers" in one winter.',
        other={"Street": "14 Wisteria Road", "City": "Ludlow", "Postcode": "SY8 1AA"},
    ),
    "william": Record(subject="William Thrapstone", emails=("wt+news@example.com",), phones=("087 555 0142",)),
    "paul": Record(subject="Paul Ostrevant", phones=("+1 312 555 0148",)),
    "edmund": Record(subject="Sir Edmund Casper Hollowmere III"),
    "lucia": Record(subject="Lucía Etxeandia Barrenetxe"),
    "marie": Record(subject="Marie-Claire Dufresnoy-Galtier"),
    "joost": Record(subject="Meerendonk, Joost van den", other={"Adresse": "Lindenstraße 12, 79098 Freiburg"}),
    "soeren": Record(subject="Sören Grünhäuser"),
    "zinaida": Record(subject="Зинаида Петровна Верещагина"),
    "dmitry": Record(subject="Dmitry Kholodkovsky"),
    "gleb": Record(subject="Скоробогатько Глеб Ильич"),
    "jiri": Record(subject="Jiří Vondrášek"),
    "priyanka": Record(subject="प्रियंका भटवडेकर"),
    "hanako": Record(subject="やまだ はなこ"),
    "duong": Record(subject="Nguyễn Thị Dương"),
    "oleh": Record(subject="Олег Гнатюченко"),
    "marek": Record(subject="Marek Świętochowicki"),
    "aino": Record(subject="Aino Haukkalainen"),
    "nikos": Record(subject="Νίκος Σταυρουλάκης"),
    "yusuf": Record(subject="Yusuf Abd al-Malik al-Barqawi"),
    "khalid": Record(subject="خالد الدرويشي"),
    "xiulan": Record(subject="刘秀兰"),
    "wei": Record(subject="张伟"),
    "kingdom": Record(subject="王国"),
    "haeun": Record(subject="박하은"),
    "jiho": Record(subject="Ji-ho Myeong"),
    "mononym": Record(subject="Wiratmojoyo"),
    "mark": Record(subject="Mark Price"),
    "may": Record(subject="May Day"),
    "john": Record(subject="John Smith"),
    "li": Record(subject="Li Na"),
    "sean": Record(subject="Seán O'Dowdall"),
    "office": Record(subject="The Lisbon office"),
}
ALLOWED = {"mark": ("Mark Price, the basketball player", "coach Mark Price")}
RETAINED = ["Odile Marchetart", "刘秀岚"]


def subject(id, name="", **fields):
    return subject_of(id, [Record(subject=name, **fields)])


@cache
def detector():
    subjects = [replace(subject_of(id, [one]), allowed=ALLOWED.get(id, ())) for id, one in RECORDS.items()]
    return NamesDetector.of(b"key", subjects, RETAINED, region="IE")


def opened(names=None):
    return (names or detector()).open(TextContext(Conversation(), "reply", "reply", 0.3, Caches()))


def hits(text, names=None, cuts=()):
    """Checks on the way that no hit starts in what was already released."""
    session, found = opened(names), []
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        released, new = session.safe_until, session.feed(text[start:end])
        assert all(hit.place.start >= released for hit in new)
        found += new
    released, new = session.safe_until, session.close()
    assert all(hit.place.start >= released for hit in new)
    return found + new


def who(text, names=None):
    """The same whole and a character at a time."""
    whole = hits(text, names)
    assert hits(text, names, range(1, len(text))) == whole
    return {hit.request for hit in whole}
