"""Sphinx's settings. `make docs` builds the manual and runs its examples."""

project = "gputensor"

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "sphinx.ext.autodoc",
    "sphinx.ext.doctest",
    "sphinx.ext.napoleon",
]

html_theme = "furo"
html_title = project
html_show_copyright = False

# Docstrings put code in single backticks, as NumPy's do.
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False

plot_formats = ["svg"]
plot_html_show_formats = plot_html_show_source_link = False

# The examples run on cpu, so that they print the same on every machine.
doctest_global_setup = """
import numpy as np
import gputensor as gt

gt.set_default_device("cpu")
"""
