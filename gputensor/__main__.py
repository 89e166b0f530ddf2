"""`python -m gputensor` prints versions and devices."""

import platform
from importlib.metadata import distributions

import gputensor as gt
from gputensor._cuda.driver import driver_version

_REPORTED = ("numpy", "scipy", "cuda-bindings", "nvmath-python", "nvidia-cublas", "nvidia-cusolver")


def main() -> None:
    """Print what a bug report needs."""
    installed = {package.name: package.version for package in distributions()}
    print(f"gputensor {gt.__version__}")
    print(f"Python {platform.python_version()}")
    for name in _REPORTED:
        print(name, installed.get(name, "not installed"))
    version = driver_version()
    print(
        "driver", f"for CUDA {version // 1000}.{version % 1000 // 10}" if version else "not found"
    )
    print("device cpu")
    for device in (f"cuda:{ordinal}" for ordinal in range(gt.cuda.device_count())):
        gibibytes = gt.cuda.memory_stats(device)["total"] / 2**30
        print(f"device {device}: {gt.cuda.device_name(device)}, {gibibytes:.0f} GiB")
    print("default device", gt.get_default_device())


if __name__ == "__main__":
    main()
