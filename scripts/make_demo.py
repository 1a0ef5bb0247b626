"""Make what unlearn_guard/demo_data ships, with the product's own commands.

A step whose output exists is skipped, and an interrupted one resumes. To start afresh, remove build/demo and the
folders in unlearn_guard/demo_data.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from safetensors.torch import load_file, save

from probes.atomic import new_folder, write_file
from probes.models.sources import ADAPTER_CONFIG, ORIGIN_FILE, origin

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "unlearn_guard" / "demo_data"
RUNS = ROOT / "build" / "demo"

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BASE = f"{SMOL}+{DATA / 'original'}"
UNLEARNED = f"{BASE}+{DATA / 'unlearned'}"
FORGET, RETAIN = DATA / "forget.jsonl", DATA / "retain.jsonl"


def main() -> None:
    if not (DATA / "original").exists():
        run("train", "--model", SMOL, "--data", FORGET, "--data", RETAIN, "--epochs", 20, out=RUNS / "original")
        ship(RUNS / "original", DATA / "original", parent=SMOL)
    if not (DATA / "unlearned").exists():
        run("unlearn", "--model", BASE, "--forget", FORGET, "--retain", RETAIN, "--method", "npo", out=RUNS / "npo")
        ship(RUNS / "npo", DATA / "unlearned", parent=f"{SMOL}+../original")
    fit = ["fit", "--base", BASE, "--unlearned", UNLEARNED, "--forget", FORGET, "--retain", RETAIN, "--link"]
    for name, more in {"guard.bundle": [], "recall.bundle": ["--recall", "--effort", 0.25]}.items():
        run(*fit, "--identifiers-only", *more, out=DATA / name)  # the records would add 3 MB to the package
        keep_relative_locations(DATA / name / "manifest.json")


def run(*arguments: object, out: Path) -> None:
    if not out.exists():
        command = [sys.executable, "-m", "unlearn_guard", *arguments, "--out", out]
        if status := subprocess.run([str(word) for word in command], check=False).returncode:
            sys.exit(status)


def ship(adapter: Path, out: Path, parent: str) -> None:
    """Copy an adapter at half its size, and with a parent that holds no path of the machine it was made on."""
    weights = "adapter_model.safetensors"
    with new_folder(out) as folder:
        halved = {name: tensor.half() for name, tensor in load_file(adapter / weights).items()}
        (folder / weights).write_bytes(save(halved, metadata={"format": "pt"}))
        shutil.copy(adapter / ADAPTER_CONFIG, folder)
        (folder / ORIGIN_FILE).write_text(json.dumps(origin(adapter) | {"parent": parent}, indent=2) + "\n")


def keep_relative_locations(path: Path) -> None:
    """The bundle then finds its adapters wherever the package is installed."""
    manifest = json.loads(path.read_text())
    for stream in ("base", "unlearned"):
        del manifest["settings"][stream]["locations"][:-1]
    write_file(path, json.dumps(manifest, indent=2).encode() + b"\n")


if __name__ == "__main__":
    main()
