"""The error for a missing NVIDIA library."""


def missing_library(name: str) -> ImportError:
    """The exception to raise when `name`, cuBLAS or cuSOLVER, cannot be loaded."""
    return ImportError(
        f"this operation needs {name}, which was not found; install gputensor with its [cuda] "
        "extra, as in: pip install '.[cuda]'"
    )
