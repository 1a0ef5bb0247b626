from pathlib import Path
from typing import Annotated

import typer

from probes.training.settings import Training
from unlearn_guard.commands.options import MODEL_HELP, Device, Dtype, System, Template, Tokenizer, model_options

Out = Annotated[Path, typer.Option(help="The folder to create.", show_default=False)]
Full = Annotated[bool, typer.Option("--full", help="Change all the weights, and write a whole model, not an adapter.")]
Rank = Annotated[int, typer.Option(help="The LoRA adapter's rank.")]
Seed = Annotated[int, typer.Option(help="Decides the adapter's first weights and the order of the rows.")]
SaveEvery = Annotated[float, typer.Option(min=0, help="Seconds between the saves that a killed run resumes from.")]


def train(
    model: Annotated[str, typer.Option(help=MODEL_HELP, show_default=False)],
    data: Annotated[list[str], typer.Option(metavar="FILE", help="Records to learn. Repeat it for several files.")],
    out: Out,
    epochs: Annotated[int, typer.Option(help="Passes over the records.")] = Training.epochs,
    learning_rate: Annotated[
        float | None, typer.Option(help="The peak rate.", show_default="1.5e-3; 5e-5 with --full")
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Rows in a step.")] = Training.batch_size,
    rank: Rank = 8,
    full: Full = False,
    seed: Seed = 0,
    save_every: SaveEvery = 60,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Fine-tune a model on records. Run the same command again to resume."""
    from probes.atomic import require_free

    if learning_rate is None:
        learning_rate = 5e-5 if full else 1.5e-3
    settings = Training(learning_rate, None if full else rank, batch_size, seed, epochs)
    options = model_options(device, dtype, tokenizer, template, system)
    require_free(out)

    from probes.models.sources import locate
    from probes.progress import say
    from probes.training import finetuning

    result = finetuning.train(locate(model), options, data, settings, out, save_every)
    say(f"Wrote {out} after {result.steps} steps")
    for file, probability in result.probabilities.items():
        print(f"{file}: answer probability {probability:.3f}")
