"""Layouts, dtypes, storage and the interface that every device implements."""
