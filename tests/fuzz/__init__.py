"""Seeded fuzzing of the public interface. `python -m tests.fuzz --help` says how to run it."""
