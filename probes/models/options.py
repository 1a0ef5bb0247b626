"""How to load a model and talk to it. Free of heavy imports, so that the command line can build one at once."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelOptions:
    device: str = "auto"
    dtype: str = "auto"
    tokenizer: str | None = None
    template: str | None = None  # a Jinja chat template's text
    system: str | None = None  # the system prompt for conversations that bring none
    without_base: bool = False  # recall may run on the unlearned model alone, if the base model cannot be found
