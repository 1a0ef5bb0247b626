import json
from dataclasses import asdict
from typing import Annotated

import typer

from unlearn_guard.commands.options import BundlePath, Device, Dtype, System, Template, Tokenizer, model_options


def score(
    bundle: BundlePath,
    file: Annotated[str, typer.Argument(help="Records to score.", show_default=False)],
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Print a verdict for each record, as JSON Lines."""
    from probes.datasets.records import read_records

    records = read_records(file)

    from guard.bundle.loaded import LoadedBundle
    from guard.calibration.evaluation import read_prompts

    loaded = LoadedBundle.load(bundle, model_options(device, dtype, tokenizer, template, system))
    for hits in read_prompts(loaded, records):
        print(json.dumps(asdict(loaded.policy.verdict(hits))))
