"""The kernel modules that the sources in src/ stand for.

A `.cu` file is compiled once for each combination of the values in its lines of the form
`// for GT_TYPE in float32 float64`, with each macro defined as one value. The module is named
by the file's path and those values: `map/arithmetic-float32`.
"""

import hashlib
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parent.parent / "src"

_VARIANTS = re.compile(r"^// for (\w+) in (.+)$", re.MULTILINE)
_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@dataclass(frozen=True)
class KernelModule:
    """One compilation of one source file."""

    name: str
    root: Path
    source: Path
    defines: tuple[str, ...]

    @property
    def flags(self) -> list[str]:
        """The arguments that nvcc and a host compiler both need."""
        return ["-std=c++17", f"-I{self.root}", *(f"-D{define}" for define in self.defines)]

    def digest(self, salt: str) -> str:
        """A hash of `salt` and of all the source text that the module includes."""
        texts = (path.read_text() for path in sorted(_included_files(self.source, self.root)))
        return hashlib.sha256("".join([salt, *self.defines, *texts]).encode()).hexdigest()[:16]


def _included_files(source: Path, root: Path) -> set[Path]:
    found, pending = set(), [source]
    while pending:
        path = pending.pop()
        if path not in found:
            found.add(path)
            pending += [root / name for name in _INCLUDE.findall(path.read_text())]
    return found


def kernel_modules(root: Path = SOURCE_ROOT) -> list[KernelModule]:
    """List every module under `root`, which all quoted includes are relative to."""
    modules = []
    for source in sorted(root.rglob("*.cu")):
        stem = source.relative_to(root).with_suffix("").as_posix()
        variants = {macro: text.split() for macro, text in _VARIANTS.findall(source.read_text())}
        for values in itertools.product(*variants.values()):
            defines = tuple(f"{m}={value}" for m, value in zip(variants, values, strict=True))
            modules.append(KernelModule("-".join([stem, *values]), root, source, defines))
    return modules
