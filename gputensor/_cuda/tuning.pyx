"""Lets tests and tuning runs override a planner's choices."""

from contextlib import contextmanager

overrides = {}


@contextmanager
def forced(dict choices):
    """Within the block, in every thread, planners take these values for the named choices."""
    previous = dict(overrides)
    overrides.update(choices)
    try:
        yield
    finally:
        overrides.clear()
        overrides.update(previous)
