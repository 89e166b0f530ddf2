"""Functions under SciPy's names. autoray imports this when it is first to import gputensor."""
