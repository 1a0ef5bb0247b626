from pathlib import Path
from typing import Annotated

import typer

from unlearn_guard.commands.options import MODEL_HELP, Device, Dtype, System, Template, Tokenizer, model_options


def export(
    model: Annotated[str, typer.Argument(help=MODEL_HELP, show_default=False)],
    out: Annotated[Path, typer.Option(help="The folder to create.")],
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Merge a model's adapters into a plain folder that vLLM can load."""
    from probes.models import checkpoints
    from probes.models.sources import locate
    from probes.progress import say, warn

    if system is not None:
        warn("a model folder has no place for --system. Give it to fit or serve.")
    say(f"Merging {model}")
    checkpoints.export(locate(model), model_options(device, dtype, tokenizer, template, system), out)
    say(f"Wrote {out}")
