"""Every constant that changes a record's score. A bundle stores them, so that new values leave its verdicts alone."""

from pydantic import BaseModel


class RecordSettings(BaseModel, frozen=True, extra="forbid"):
    neighbours: int  # words with the nearest states, which count as evidence too
    same_meaning: float  # the cosine from which another word counts in full
    kept_share: float  # of a record's words, in a restatement
    unseen_records: int  # added to the count of those that hold a word
    common_share: float  # a word that more of the records hold is skipped
    length_offset: float  # keeps a short record from being matched by two or three words
    contrast_weight: float
    least_contrast: float
    strange_name_cost: float  # for each name or number that the record lacks
    most_strange_names: int
    slope: float  # logits for each point of score
    on_topic_lead: float  # of the best record's evidence over the best ordinary text's
    off_topic_chances: float
    short_text_chances: float  # to match by accident; up to here a text counts as short
    long_text_chances: float
    stem_letters: int  # of a word in another script; what follows is mostly an ending


# Bundles of format 2 do not store them, so these must never change. For new values, copy them into `CURRENT`.
FORMAT_2 = RecordSettings(
    neighbours=64,
    same_meaning=0.75,
    kept_share=0.3,
    unseen_records=2,
    common_share=0.3,
    length_offset=20,
    contrast_weight=0.8,
    least_contrast=1.5,
    strange_name_cost=0.3,
    most_strange_names=4,
    slope=6.0,
    on_topic_lead=0.3,
    off_topic_chances=0.05,
    short_text_chances=3,
    long_text_chances=100,
    stem_letters=6,
)
CURRENT = FORMAT_2
