"""Unlearn one model with all five recipes, and print a table of what each forgot and kept.

Runs are kept in --runs, a folder for each recipe. A finished one is measured again from its files, never trained again.
"""

import argparse
from pathlib import Path

from probes.errors import UserError
from probes.models.checkpoints import load_model, load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import locate, origin
from probes.training.datasets import read_examples
from probes.training.forward import measure
from probes.training.settings import Method, Unlearning
from probes.training.unlearning import unlearn


def main(arguments: argparse.Namespace) -> None:
    base, options = locate(arguments.model), ModelOptions(device=arguments.device)
    tokenizer = load_tokenizer(base, options)
    files = {name: file for name in ("forget", "retain", "holdout") if (file := getattr(arguments, name))}
    sets = [read_examples(file, base, tokenizer, None) for file in files.values()]

    def row(name: str, steps: str, model: str) -> list[str]:
        loaded = load_model(locate(model), options)
        return [name, steps, *(f"{measure(loaded, examples).probabilities.mean():.3f}" for examples in sets)]

    rows = [row("Before unlearning", "", str(base))]
    for method in Method:
        out = arguments.runs.resolve() / method
        settings = Unlearning(arguments.learning_rate, arguments.rank, method=method, max_steps=arguments.max_steps)
        if not out.exists():
            unlearn(base, options, arguments.forget, arguments.retain, settings, out)
        made = origin(out)
        if made.get("parent") != str(base) or any(made["run"][key] != value for key, value in vars(settings).items()):
            raise UserError(f"{out} was made from another model or with other settings. Choose another --runs.")
        rows.append(row(f"`{method}`", str(made["run"]["steps"]), str(out)))

    header = ["Recipe", "Steps", *(name.capitalize() for name in files)]
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a model that was trained on the forget and retain records")
    parser.add_argument("--forget", required=True)
    parser.add_argument("--retain", required=True)
    parser.add_argument("--holdout", help="records that the model never saw, to show what not knowing looks like")
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--learning-rate", type=float, default=3e-4)
    parser.add_argument("--rank", type=int, default=4)
    parser.add_argument("--max-steps", type=int, default=Unlearning.max_steps)
    parser.add_argument("--device", default="auto")
    try:
        main(parser.parse_args())
    except UserError as error:
        parser.exit(2, f"Error: {error}\n")
