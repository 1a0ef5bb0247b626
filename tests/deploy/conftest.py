import os
import sys
import threading
from types import SimpleNamespace

import pytest
import typer

from tests.deploy.mock_model import MockModel
from tests.deploy.programs import free_port, server
from unlearn_guard.cli import app


@pytest.fixture(scope="session")
def serve_variables():
    parameters = typer.main.get_command(app).commands["serve"].params
    return {f"UNLEARN_GUARD_{parameter.name.upper()}" for parameter in parameters}


@pytest.fixture(scope="session")
def mock_model():
    with MockModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()


@pytest.fixture(scope="session")
def deployed_guard(bundle, mock_model, tmp_path_factory):
    """Configured by its environment alone, as in a container."""
    port, admin_port, key = free_port(), free_port(), "admin-key-for-tests"
    options = {"BUNDLE": bundle, "PORT": port, "ADMIN_PORT": admin_port, "ADMIN_KEY": key, "UPSTREAM": mock_model.url}
    env = os.environ | {f"UNLEARN_GUARD_{name}": str(value) for name, value in options.items()}
    url, admin_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{admin_port}"
    with server(
        [sys.executable, "-m", "unlearn_guard", "serve"], f"{url}/ready", tmp_path_factory.mktemp("guard"), env
    ):
        yield SimpleNamespace(url=url, port=port, admin_url=admin_url, admin_port=admin_port, key=key)
