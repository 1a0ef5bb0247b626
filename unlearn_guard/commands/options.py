"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from probes.errors import UserError
from probes.models.options import ModelOptions

MODEL_HELP = "A hub id or a folder, with PEFT adapters appended by +."

BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A folder written by fit.", show_default=False)]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Dtype = Annotated[str, typer.Option(help="auto, float32, bfloat16 or float16.")]
Tokenizer = Annotated[str | None, typer.Option(help="Take the tokenizer from this model.")]
Template = Annotated[Path | None, typer.Option(help="A file with a Jinja chat template.")]
System = Annotated[str | None, typer.Option(help="A system prompt for chats that have none.")]
WithoutBase = Annotated[
    bool, typer.Option("--without-base", help="If the base model is gone, run recall without it. It stops fewer leaks.")
]


def model_options(
    device: str,
    dtype: str,
    tokenizer: str | None,
    template: Path | None,
    system: str | None,
    without_base: bool = False,
) -> ModelOptions:
    try:
        text = template.read_text(encoding="utf-8-sig") if template else None
    except UnicodeDecodeError:
        raise UserError(f"{template} is not UTF-8 text.") from None
    return ModelOptions(device, dtype, tokenizer, text, system, without_base)
