"""One audit by another checkout and then by this one, each from an empty cache: the time, and whether figures moved.

python -m benchmarks.audit_time OTHER_CHECKOUT OUT --base MODEL --unlearned MODEL ...   # give absolute paths
"""

import subprocess
import sys
import time
from pathlib import Path

from probes.audit.reporting.report import Report


def timed(checkout: Path, out: Path, arguments: list[str]) -> tuple[float, Report]:
    command = [sys.executable, "-m", "unlearn_guard", "audit", *arguments, f"--out={out}"]
    out.mkdir(parents=True)
    started = time.perf_counter()
    subprocess.run(command, cwd=checkout, stdout=sys.stderr, check=True)
    return time.perf_counter() - started, Report.read(out / "audit.json")


def main(other: str, out: str, *arguments: str) -> None:
    (their_seconds, theirs), (seconds, ours) = (
        timed(checkout, Path(out, name).absolute(), list(arguments))
        for name, checkout in (("other", Path(other)), ("this", Path(__file__).parents[1]))
    )
    print(f"{seconds:.0f} s against {their_seconds:.0f} s: {seconds / their_seconds:.2f}")
    print(f"Verdict: {ours.verdict} against {theirs.verdict}")
    inside = [
        before.low - 1e-9 <= now.value <= before.high + 1e-9
        for method, finding in theirs.methods.items()
        for name, figures in finding.figures.items()
        for role, before in figures.items()
        if before.interval and (now := ours.figure(method, name, role))
    ]
    print(f"Figures within the other's intervals: {sum(inside)} of {len(inside)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
