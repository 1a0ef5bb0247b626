import re
import subprocess
import sys
import tomllib

import pytest

from tests.deploy.dockerfile import build_context, final_command, stages
from tests.deploy.files import ROOT
from tests.deploy.programs import free_port


def test_the_build_context_holds_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]) <= set(build_context())


def test_the_user_is_a_number_other_than_root():
    """Kubernetes' `runAsNonRoot` refuses a name."""
    assert int(dict(stages()[-1])["USER"].partition(":")[0]) > 0


def test_the_variables_are_ones_that_serve_reads(serve_variables):
    assert set(re.findall(r"UNLEARN_GUARD_\w+", (ROOT / "Dockerfile").read_text())) <= serve_variables


@pytest.mark.integration
def test_the_health_check_passes_only_on_a_serving_guard(deployed_guard):
    def passes(port):
        command = [sys.executable, *final_command("HEALTHCHECK")[1:]]
        return subprocess.run(command, env={"UNLEARN_GUARD_PORT": str(port)}, capture_output=True).returncode == 0

    assert passes(deployed_guard.port)
    assert not passes(deployed_guard.admin_port)  # a 404
    assert not passes(free_port())
