"""The emulator's command line."""

import argparse
import runpy
import sys
from pathlib import Path

from tests import emulator
from tests.emulator import build


def run(target, *arguments):
    if target == "-m":
        sys.argv = list(arguments)
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = [target, *arguments]
        sys.path.insert(0, str(Path(target).resolve().parent))
        runpy.run_path(target, run_name="__main__")


def main():
    parser = argparse.ArgumentParser("python -m tests.emulator")
    parser.add_argument("command", choices=["build", "run"])
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, help="script.py args, or -m module args"
    )
    options = parser.parse_args()
    if options.command == "run" and not options.program:
        parser.error("run needs a script")
    emulator.install()
    if options.command == "build":
        build.all_kernel_libraries(emulator.default_source_root())
    else:
        run(*options.program)


if __name__ == "__main__":
    main()
