"""Times the examples' own classes on gputensor and its peers: `python -m benches.programs`."""

import sys
from pathlib import Path

# The examples are scripts that import their siblings, and no package.
sys.path.append(str(Path(__file__).parent.parent.parent / "examples"))
