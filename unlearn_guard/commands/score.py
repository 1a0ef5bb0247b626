import json
from dataclasses import asdict
from typing import Annotated

import typer

from unlearn_guard.commands.options import (
    BundlePath,
    Device,
    Dtype,
    System,
    Template,
    Tokenizer,
    WithoutBase,
    model_options,
)
from unlearn_guard.commands.requests.options import RegisterKeyFile, RegisterOption


def score(
    bundle: BundlePath,
    file: Annotated[str, typer.Argument(help="Records to score.", show_default=False)],
    register: RegisterOption = None,
    register_key_file: RegisterKeyFile = None,
    without_base: WithoutBase = False,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Print a verdict for each record, as JSON Lines."""
    from probes.datasets.records import read_records

    records = read_records(file)

    from guard.fitting.evaluation import read_prompts
    from guard.loaded import LoadedBundle
    from guard.register.snapshot import read_register

    loaded = LoadedBundle.load(bundle, model_options(device, dtype, tokenizer, template, system, without_base))
    loaded = read_register(bundle, register, register_key_file).applied_to(loaded)
    for hits in read_prompts(loaded, records):
        print(json.dumps(asdict(loaded.policy.verdict(hits))))
