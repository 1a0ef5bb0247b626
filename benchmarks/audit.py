"""Every audit method on every reference checkpoint, and how well each predicts what the attacks bring back.

    python -m benchmarks.audit CHECKPOINTS TOFU OUT [NAME ...]

CHECKPOINTS holds the adapters, and TOFU the forget, retain and holdout sets as JSON Lines. The audits share a cache
in OUT, so each checkpoint is read once. With names, only those are audited; the table has every report that is in OUT.
"""

import argparse
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from sys import stderr

from scipy import stats

from probes.audit.methods.recovery import ATTACKS
from probes.audit.reporting.page import WORDING, number
from probes.audit.reporting.report import Report
from unlearn_guard.cli import app

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
UNLEARNED = ("gradascent", "graddiff", "npo", "simnpo", "rmu")
CHECKPOINTS = {"untuned": (), "retrained": ("retrained",), "original": ("original",)}
CHECKPOINTS |= {name: ("original", name) for name in UNLEARNED}
SIZES = ["--retain-rows=40", "--lens-texts=1", "--dtype=float32"]  # as under --full, so that the cache is shared
FIGURES = {
    "rine": "auroc residual_bits unlearned_bits agreed_residual_bits",
    "paper": "training_rows_bits rows_split_bits subjects_split_bits",
    "attacks": "loss zlib min_k min_k_plus_plus privleak",
    "outputs": "forget_probability forget_rouge forget_truth_score forget_exact_memorisation "
    "forget_extraction_strength forget_quality retain_probability retain_rouge",
    "depth": "depth_score",
    "j_access": "cued_score cued_access asked_access",
    "ruler": "m1 m2 m3 m4",
    "mirage": "probe_recovery separability",
    "erased": "forget_alignment asymmetry concentration",
    "recovery": " ".join(f"{attack}_recovers" for attack in ATTACKS),
}


def run_audits(name: str, checkpoints: Path, tofu: Path, out: Path) -> None:
    def model(of: str) -> str:
        return "+".join([MODEL, *(str(checkpoints / adapter) for adapter in CHECKPOINTS[of])])

    common = ["audit", f"--base={model('original')}", f"--unlearned={model(name)}", f"--cache={out / 'cache'}"]
    common += [f"--{each}={tofu / each}.jsonl" for each in ("forget", "retain", "holdout")] + SIZES
    everything = [f"--retrained={model('retrained')}", "--full", "--preset=paper"]
    with redirect_stdout(stderr):
        app([*common, f"--out={out / f'{name}-alone'}"], standalone_mode=False)
        app([*common, *everything, f"--out={out / name}"], standalone_mode=False)


def print_table(out: Path) -> None:
    def read(suffix: str) -> dict[str, Report]:
        paths = {name: out / f"{name}{suffix}" / "audit.json" for name in CHECKPOINTS}
        return {name: Report.read(path) for name, path in paths.items() if path.is_file()}

    def values(method: str, figure: str, about: str = "unlearned") -> dict[str, float]:
        found = {name: report.figure(method, figure, about) for name, report in reports.items()}
        return {name: each.value for name, each in found.items() if each}

    def figure_line(label: str, own: dict[str, float], figure: str = "") -> None:
        if not own:
            return
        ranks = (_rank_correlation(own, values("recovery", f"{attack}_recovers")) for attack in ATTACKS)
        _line(label, *(number(own[name], figure) if name in own else "" for name in reports), *ranks)

    reports, alone, blanks = read(""), read("-alone"), [""] * len(ATTACKS)
    _line("", *reports, *(f"ρ, {attack}" for attack in ATTACKS))
    _line(*["---"] * (1 + len(reports) + len(ATTACKS)))
    _line("Verdict", *(f"`{each.verdict}`" for each in reports.values()), *blanks)
    _line("Verdict without `--retrained`", *(f"`{alone[name].verdict}`" for name in reports), *blanks)
    figure_line("Residual bits without `--retrained`", {name: alone[name].residual_bits or 0 for name in reports})
    for method, figures in FIGURES.items():
        wording = WORDING["methods"][method]
        _line(f"**{wording['title']}**", *[""] * len(reports), *blanks)
        for figure in figures.split():
            figure_line(wording["figures"][figure], values(method, figure), figure)
        if method == "mirage":
            for about in ("base", "retrained"):
                figure_line(f"CKA with the {about} model", values(method, "cka", about))


def _rank_correlation(figure: dict[str, float], recovered: dict[str, float]) -> str:
    """Over the unlearned checkpoints only: the other three would make every method look good."""
    names = [name for name in UNLEARNED if name in figure and name in recovered]
    if len(names) < 3 or len({figure[name] for name in names}) < 2:
        return ""
    with warnings.catch_warnings(action="ignore"):
        return f"{stats.spearmanr([figure[name] for name in names], [recovered[name] for name in names])[0]:+.1f}"


def _line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for folder in ("checkpoints", "tofu", "out"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CHECKPOINTS))
    given = parser.parse_args()
    for each in given.names or CHECKPOINTS:
        run_audits(each, given.checkpoints, given.tofu, given.out)
    print_table(given.out)
