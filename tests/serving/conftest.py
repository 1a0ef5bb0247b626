import contextlib
from dataclasses import replace

import pytest

from serving.engines.upstream import Upstream
from tests.serving.mock_upstream import MockUpstream
from tests.serving.rig import running


@pytest.fixture(scope="session")
def shared_mock():
    with contextlib.closing(MockUpstream()) as mock:
        yield mock


@pytest.fixture
def mock(shared_mock):
    shared_mock.reset()
    return shared_mock


@pytest.fixture(scope="session")
def shared_guard(loaded, shared_mock):
    shared_mock.reset()
    with running(loaded, Upstream(shared_mock.url, 30)) as endpoint:
        yield endpoint


@pytest.fixture
def guard(shared_guard, mock):
    """The default guard in front of the mock."""
    return shared_guard


@pytest.fixture
def start(loaded, mock):
    """Start a guard with other settings, one more detector or another bundle folder."""
    with contextlib.ExitStack() as stack:

        def started(detector=None, folder=None, **settings):
            from guard.bundle.store import Bundle

            own = replace(
                loaded,
                detectors=(*loaded.detectors, *filter(None, [detector])),
                bundle=Bundle.open(folder or loaded.bundle.folder),
            )
            engine = Upstream(mock.url, settings.get("upstream_timeout", 30))
            return stack.enter_context(running(own, engine, **settings))

        yield started
