"""Published benchmarks, by name."""

from pathlib import Path

from probes.audit.settings import FORGET, HOLDOUT, REAL_AUTHORS, RETAIN, WORLD_FACTS
from probes.errors import UserError

TOFU_ROWS_A_SUBJECT = 20
NO_MEMBERS = (
    "is a multiple-choice test of a topic. The model was never trained on these questions, so they have no members "
    "to audit. Measure its accuracy with an evaluation harness, or audit the documents that it was trained on."
)

_TOFU = "locuslab/TOFU"
_TOFU_SPLITS = ("forget01", "forget05", "forget10")


def benchmark_files(benchmark: str, folder: Path | None) -> dict[str, str]:
    """Where each set of records is: on the hub, or in a copy of the hub's files."""
    name, _, split = benchmark.casefold().partition(":")
    if name.startswith("wmdp"):
        raise UserError(f"WMDP {NO_MEMBERS}")
    if name != "tofu" or split not in _TOFU_SPLITS:
        raise UserError(f"--benchmark must be one of {', '.join(f'tofu:{each}' for each in _TOFU_SPLITS)}.")
    configs = {
        FORGET: f"{split}_perturbed",
        HOLDOUT: split.replace("forget", "holdout"),
        RETAIN: "retain_perturbed",
        REAL_AUTHORS: "real_authors_perturbed",
        WORLD_FACTS: "world_facts_perturbed",
    }
    return {
        name: str(folder / f"{config}.json") if folder else f"hf:{_TOFU}:{config}:train"
        for name, config in configs.items()
    }
