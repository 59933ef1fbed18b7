#!/usr/bin/env bash
# Build the wheel, install it without extras in a new environment, and use it away from the checkout.
# Usage: bash scripts/check_wheel.sh [PYTHON [REQUIREMENT]]   (REQUIREMENT, such as git+file://..., replaces the wheel)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${1:-python3}" -m venv venv
if [ $# -lt 2 ]; then
  venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$root"
fi
venv/bin/pip install --quiet "${2:-$(echo dist/*.whl)}"

venv/bin/python - <<'PYTHON'
from importlib.resources import files

for name in ("py.typed", "spec/schemas/pipeline.json", "markers/documents/tissue.json"):
    if not files("cytokey").joinpath(name).is_file():
        raise SystemExit(f"The installed package lacks {name}.")

import cytokey as ck

try:
    ck.pl.spatial
except ck.CytokeyError as error:
    assert "cytokey[plots]" in str(error)
else:
    raise SystemExit("A plain install brought matplotlib along.")
PYTHON
venv/bin/cytokey demo >/dev/null
real="${CYTOKEY_SHARED:-$root/../shared}/data/pbmc3k.h5ad"
if [ -f "$real" ] || [ -n "${CYTOKEY_REQUIRE_SHARED:-}" ]; then
  venv/bin/cytokey run "$real" --spec blood -o calls.csv --report report.html >/dev/null
  grep -q ',bcell,' calls.csv
fi
echo "The installed package works on $(venv/bin/python --version)."
