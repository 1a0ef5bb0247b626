"""The numbers and word lists that decide a match. A bundle stores them, so a later release gives the same verdicts.

Evidence is counted in digits of surprise: a word that makes up one in 10,000 of running text has 4, and one that no
dictionary knows has 9. "John Smith" has 7.7 in all. A mention that departs from the listed name needs `base_bar`
digits, plus a cost for each departure. The word lists are model-written.
"""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict

from guard.subjects.identifiers import HONORIFICS
from guard.text.words import fold

Words = frozenset[str]


def _words(text: str) -> Words:
    return frozenset("".join(fold(word)) for word in text.split())


class NameRules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1  # of the tokeniser, the spelling keys and the layout of entries

    base_bar: float = 7.0
    typo_cost: float = 1.0
    inflection_cost: float = 1.5
    sound_cost: float = 1.75
    romanisation_cost: float = 1.25
    consonants_cost: float = 1.5
    nickname_cost: float = 3.2
    initial_cost: float = 0.15
    added_name_cost: float = 2.3
    added_word_cost: float = 1.2  # more, if it is an ordinary word
    half_name_cost: float = 2.5
    middle_as_given_cost: float = 4.0
    distant_field_cost: float = 2.0
    sentence_break_cost: float = 4.0
    second_slip_cost: float = 3.0
    lower_case_cost: float = 0.5
    lone_word_bar: float = 8.5
    initial_information: float = 1.3

    # Each subject is one more chance of a false match, so past this many the bars rise with every tenfold.
    short_list: int = 1000
    tolerant_bar_per_tenfold: float = 0.9
    exact_bar_per_tenfold: float = 3.2
    # A known word is then likelier itself than a misspelling: with a million, only one under 2.7 on the Zipf scale is.
    misspelling_zipf: float = 7.5
    misspelling_zipf_per_tenfold: float = 1.6
    most_subjects_with_email_typos: int = 50_000

    # On the Zipf scale, where 3 is once in a million words.
    everyday_zipf: float = 3.5
    idle_zipf: float = 4.8  # in lower case, such a word is no typo and no piece of a longer one
    function_word_zipf: float = 5.7
    other_name_zipf: float = 3.8
    rare_zipf: float = 3.0

    # For each word of ordinary Chinese. A name has one reversal and dozens of homophones, so those must be rarer.
    reversal_chance: float = 1e-6
    homophone_chance: float = 1e-8

    typo_letters: int = 7  # in a whole name; 2 fewer in a script without vowels
    long_mailbox: int = 10  # characters
    title_words: int = 6  # a long title is known by its beginning
    record_tokens: int = 250
    record_names: int = 16  # values that are part of some name, after which a record is taken for a list
    labelled_prose_tokens: int = 24
    most_hits_per_mention: int = 16

    titles: Words = HONORIFICS | _words(
        "iv mme mlle monsieur madame sra srta senor senora dott dottor ing mag dipl drs mevr dhr mevrouw pani lord "
        "lady capt col sgt hon mba cpa rn obe mbe qc kc"
    )
    particles: Words = _words(
        "van von vom zu zur der den de del della delle dei degli la le los las da das di do dos du des d l o ten ter "
        "te op het t vd y e al el ul bin binti bint ibn ben bat ap af av st mc mac بن بنت ابن آل بنو بني"
    )
    empty_values: Words = _words("null none nil nan na undefined nmn nmi")
    given_labels: Words = _words(
        "first firstname fname fn given givenname forename forenames vorname vornamen prénom prénoms nombre nome "
        "voornaam imię förnamn fornavn etunimi jméno keresztnév ad adı имя імя όνομα 名 이름"
    )
    surname_labels: Words = _words(
        "last lastname lname ln sn surname family familyname nachname familienname nom apellido apellidos cognome "
        "sobrenome apelido achternaam nazwisko efternamn etternavn efternavn sukunimi příjmení vezetéknév soyad "
        "soyadı фамилия прізвище επώνυμο 姓 성"
    )
    label_links: Words = _words("name names s is was being called value text ist lautet est es è é de famille to")
    person_before: Words = _words(
        "email mail call ask tell contact message ping invite meet met thank thanks dear hi hello cc named called "
        "whos customer client patient employee user colleague author lookup remind told asked regarding"
    )
    weak_person_before: Words = _words("is was has does did about from with by for to of on find text phone ring name")
    contact_verbs: Words = _words("speak spoke talk talked write wrote reply letter message email address invoice")
    question_words: Words = _words("who what where when me know name anything")
    person_after: Words = _words(
        "said says wrote called emailed phoned asked told lives lived live works worked born died owes paid who"
    )
    determiners: Words = _words("the a an this that these those my your our their his her its each every any some no")
    case_endings: Words = _words(
        "a e i u s n m em um am im ego egu emu umu imu ugu igu uvi evi uva ei ui ia iu iei iem ie ii imi ami uv uvu "
        "en an in un ila la le lta sa sta ta na ksi lt st ga nak nek val vel nal tul rul hus t ba ban ben nin nun "
        "da de dan den ai ui iui as es is us ul ului ehu hu mu"
    )
    street_words: dict[str, str] = dict(
        pair.split(":")
        for pair in (  # noqa: SIM905
            "st:street rd:road ave:avenue av:avenue ln:lane dr:drive blvd:boulevard bd:boulevard ct:court pl:place "
            "sq:square ter:terrace cres:crescent gdns:gardens pkwy:parkway hwy:highway str:strasse n:north s:south "
            "e:east w:west avda:avenida ul:ulica ул:улица"
        ).split()
    )
    address_links: Words = _words("in city town locality zip postal post code postcode ort stadt plz ville a en")
    address_units: Words = _words("apt apartment flat unit suite floor room")

    def tenfolds(self, subjects: int) -> float:
        return math.log10(max(1.0, subjects / self.short_list))
