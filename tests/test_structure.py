"""The package's imports point one way, and the manual names all that is public."""

import re
from pathlib import Path
from types import ModuleType

import pytest

import gputensor as gt

ROOT = Path(__file__).parent.parent
IMPORT = re.compile(r"^\s*from gputensor(?:\.(\w+)\S* c?import| c?import ([\w, ]+))", re.MULTILINE)

BELOW_TENSOR = {"_core", "_cpu", "_cuda", "_devices", "_dispatch", "_pickling", "_printing"}
MAY_IMPORT = {
    "_core": {"_core"},
    "_cpu": {"_core", "_cpu"},
    "_cuda": {"_core", "_cuda"},
    "_ops": BELOW_TENSOR | {"_ops", "_tensor"},
    "_tensor.pyx": BELOW_TENSOR | {"_ops"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_down(layer):
    place = ROOT / "gputensor" / layer
    sources = [p for p in (place, *place.rglob("*")) if p.suffix in (".py", ".pyx", ".pxd", ".pxi")]
    imported = {
        name
        for source in sources
        for package, names in IMPORT.findall(source.read_text())
        for name in (package or names).split(", ")
    }
    assert imported
    assert imported <= MAY_IMPORT[layer]


@pytest.mark.parametrize("module", [gt, gt.linalg], ids=lambda module: module.__name__)
def test_every_public_name_is_in_the_manual(module):
    manual = "\n".join(page.read_text() for page in (ROOT / "docs").rglob("*.rst"))
    entries = re.findall(r"\.\. auto\w+:: (?:\w+\.)*(\w+)|`(\w+)`", manual)
    public = {
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and not isinstance(value, ModuleType)
    }
    assert public - {name for entry in entries for name in entry} == set()
