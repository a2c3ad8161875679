import os
import signal
from types import SimpleNamespace

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Keep calibrations and locks out of the user's data folder."""
    os.environ["MGLAB_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def fresh_home(tmp_path, monkeypatch):
    """A data folder with no calibrations in it."""
    monkeypatch.setenv("MGLAB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def cli(capsys):
    """Run a command in this process; gives `.status`, `.out` and `.err`."""
    from mglab.app.cli.main import main

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call
