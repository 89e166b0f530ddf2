"""Benchmarks. `python -m benches --help` says how to run them, and `Case` how to add one."""

from benches.case import Case, Input

__all__ = ["Case", "Input"]
