"""The cpu backend, on NumPy and SciPy."""
