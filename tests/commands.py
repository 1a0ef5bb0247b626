"""Running the command line inside the test process, which saves importing torch again for every call."""

import contextlib
import io
from types import SimpleNamespace
from unittest import mock

from unlearn_guard.cli import main


def run(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    argv = mock.patch("sys.argv", ["unlearn-guard", *map(str, arguments)])
    with argv, contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return SimpleNamespace(status=status, stdout=stdout.getvalue(), stderr=stderr.getvalue())
