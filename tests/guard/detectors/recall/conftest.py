from dataclasses import replace

import pytest

from guard.bundle.models import Models
from guard.detectors.base import FitInputs
from guard.detectors.recall.detector import RecallDetector
from guard.fitting.fit import BACKGROUND
from probes.datasets.records import read_records
from probes.models.options import ModelOptions
from probes.models.sources import locate
from tests.knowing_model import knowing, recalling  # noqa: F401


@pytest.fixture(scope="session")
def detector(recalling):  # noqa: F811
    return next(one for one in recalling.detectors if one.name == "recall")


@pytest.fixture(scope="session")
def inputs(knowing, recalling):  # noqa: F811
    """For a fit with no subjects."""
    models = Models(None, lambda stream: locate(getattr(knowing, stream)), ModelOptions("cpu"))
    settings = recalling.bundle.manifest.settings
    return FitInputs(
        [], read_records(knowing.retain), read_records(BACKGROUND), models, settings, b"k" * 32, effort=0.1
    )


@pytest.fixture(scope="session")
def refit(inputs):
    return lambda **changes: RecallDetector.fit(replace(inputs, **changes))
