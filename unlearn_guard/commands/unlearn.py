from typing import Annotated

import typer

from probes.training.settings import Method, Unlearning
from unlearn_guard.commands.options import MODEL_HELP, Device, Dtype, System, Template, Tokenizer, model_options
from unlearn_guard.commands.train import Full, Out, Rank, SaveEvery, Seed


def unlearn(
    model: Annotated[str, typer.Option(help=MODEL_HELP, show_default=False)],
    forget: Annotated[str, typer.Option(metavar="FILE", help="Records whose answers the model must stop giving.")],
    out: Out,
    retain: Annotated[
        str | None, typer.Option(metavar="FILE", help="Records that it must keep. Only gradascent works without.")
    ] = None,
    method: Annotated[
        Method, typer.Option(metavar="NAME", help="npo, simnpo, graddiff, gradascent or rmu.")
    ] = Unlearning.method,
    target_forget_probability: Annotated[
        float, typer.Option(help="Stop once the forget answers' mean probability is this low. 0 takes every step.")
    ] = Unlearning.target_forget_probability,
    max_steps: Annotated[int, typer.Option(help="Stop here even if the target is not reached.")] = Unlearning.max_steps,
    learning_rate: Annotated[
        float | None, typer.Option(help="The rate of every step.", show_default="3e-4; 1e-5 with --full")
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Rows from each set in a step.")] = Unlearning.batch_size,
    retain_weight: Annotated[
        float | None, typer.Option(help="Scales the retain loss.", show_default="1; 10 for rmu")
    ] = None,
    beta: Annotated[
        float | None, typer.Option(help="How soon a forgotten row stops counting.", show_default="npo 0.1; simnpo 4.5")
    ] = None,
    layer: Annotated[
        int | None, typer.Option(help="The block that rmu steers, from 1.", show_default="30% of the depth")
    ] = None,
    rank: Rank = 4,
    full: Full = False,
    seed: Seed = 0,
    save_every: SaveEvery = 60,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Make a model stop giving the answers in some records.

    It stops at --target-forget-probability. Run the same command again to resume.
    """
    from probes.atomic import require_free

    if learning_rate is None:
        learning_rate = 1e-5 if full else 3e-4
    settings = Unlearning(
        learning_rate=learning_rate,
        rank=None if full else rank,
        batch_size=batch_size,
        seed=seed,
        method=method,
        max_steps=max_steps,
        target_forget_probability=target_forget_probability,
        retain_weight=retain_weight,
        beta=beta,
        layer=layer,
    )
    options = model_options(device, dtype, tokenizer, template, system)
    require_free(out)

    from probes.models.sources import locate
    from probes.progress import say
    from probes.training import unlearning

    result = unlearning.unlearn(locate(model), options, forget, retain, settings, out, save_every)
    say(f"Wrote {out} after {result.steps} steps")
    print(result.after)
