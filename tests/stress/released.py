"""A guard to try things on, which needs no fit and no download."""

import argparse
import contextlib
import shutil
import tempfile
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.serving.processes import serving

BUNDLE = Path(__file__).parents[1] / "fixtures" / "bundle-v1" / "default.bundle"


def parser_with_bundle(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bundle", type=Path, default=BUNDLE, help="one with its taps, fitted on tests/people.py")
    return parser


@contextlib.contextmanager
def guarding(mock, bundle, *options):
    """`unlearn-guard serve` as a process, on one thread and a copy of the bundle."""
    with contextlib.closing(mock), tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(bundle, Path(scratch) / "bundle")
        with serving(folder, "--upstream", mock.url, "--device", "cpu", *options, OMP_NUM_THREADS="1") as guard:
            guard.folder = folder
            yield guard


def process_figures(guard):
    """Such as `cpu_seconds`, `open_fds` and `resident_memory_bytes`."""
    families = text_string_to_metric_families(guard.admin.get("/metrics").text)
    return {one.name.removeprefix("process_"): one.samples[0].value for one in families if "process_" in one.name}
