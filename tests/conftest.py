"""Chooses what "cuda" means for this run, the real GPU if there is one, else the emulator."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests import emulator

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def _has_gpu():
    """Asks another process, since a driver that this one had loaded could not be replaced."""
    probe = "import gputensor; print(gputensor.cuda.is_available())"
    return subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "True"


if "GPUTENSOR_TEST_GPU" not in os.environ:
    os.environ["GPUTENSOR_TEST_GPU"] = "real" if _has_gpu() else "emulator"
EMULATED = os.environ["GPUTENSOR_TEST_GPU"] == "emulator"
if EMULATED:
    emulator.install()
    emulator.set_capacity(16 << 30)  # for wide offsets; untouched pages cost nothing


def pytest_report_header():
    return "cuda: " + ("the emulator" if EMULATED else gt.cuda.device_name())


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_gpu" if EMULATED else "emulator"):
        pytest.skip("needs a real GPU" if EMULATED else "needs the emulator")


def _use(device):
    """Make `device` the default. On a GPU, fresh memory is poisoned and has no spare room."""
    gt.set_default_device(device)
    with forced({"memory.checked": True}):
        yield device
    # Parallel workers share one card, and each one's pool would keep its largest test's memory.
    if device == "cuda" and gt.cuda.memory_stats()["reserved"] > 1 << 30:
        gt.cuda.empty_cache()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    yield from _use(request.param)


@pytest.fixture
def gpu():
    yield from _use("cuda")


@pytest.fixture
def run_program():
    """Run Python source in a new process whose "cuda" is this one's."""

    def run(source, prelude="emulator.install()" if EMULATED else "", **environment):
        heading = f"from tests import emulator\n{prelude}\nimport gputensor as gt\n"
        return subprocess.run(
            [sys.executable, "-c", heading + textwrap.dedent(source)],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            cwd=Path(__file__).parent.parent,
            check=False,
        )

    return run
