"""Contraction of whole networks: cached, pure planning, and a short executor."""

from gputensor.contraction.interface import einsum, einsum_path, ncon
from gputensor.contraction.report import PathInfo

__all__ = ["PathInfo", "einsum", "einsum_path", "ncon"]
