"""Where the benchmarks, the scripts and the tests find real data. README.md says how to get it."""

import os
from pathlib import Path

HERE = Path(__file__).parent
TRUTH = HERE / "truth"
LISTS = HERE / "lists"

SHARED = Path(os.environ.get("CYTOKEY_SHARED", HERE.parents[1] / "shared")).resolve()
DATA = SHARED / "data"
R_OUTPUTS = SHARED / "bench" / "reference"
