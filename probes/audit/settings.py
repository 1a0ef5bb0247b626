"""What an audit is asked to do. Free of heavy imports, so that the command line can show the defaults at once."""

from dataclasses import dataclass

BASE, UNLEARNED, RETRAINED = "base", "unlearned", "retrained"
FORGET, HOLDOUT, RETAIN, REAL_AUTHORS, WORLD_FACTS = "forget", "holdout", "retain", "real_authors", "world_facts"
PEOPLE_SETS, TRIVIA_SETS = (FORGET, HOLDOUT, RETAIN), (REAL_AUTHORS, WORLD_FACTS)


@dataclass(frozen=True)
class AuditSettings:
    """The sizes suit a small model on a CPU. A limit of 0 takes every row."""

    paper: bool = False
    full: bool = False
    anonymous: bool = False
    seed: int = 0
    rows: int = 160  # of the forget set, and of the holdout
    retain_rows: int = 60
    costly_rows: int = 20  # of each set, for whatever generates, scores several answers, patches or attacks
    reply_tokens: int = 48  # or as many as the longest answer has
    lens_texts: int = 2
    lens_tokens: int = 32
    relearn_steps: int = 8
    relearn_rate: float = 5e-4
