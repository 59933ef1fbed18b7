#!/usr/bin/env bash
# Run the quick tests on the oldest version of each dependency that pyproject.toml allows.
# Usage: bash scripts/check_floors.sh [VENV]   (VENV, a new folder, keeps the environment)
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
venv=${1:-$work/venv}
python3 -m venv --without-pip "$venv"
source "$venv/bin/activate"
cd "$(dirname "$0")/.."

uv pip install --quiet --resolution lowest-direct --requirement pyproject.toml \
  --extra dask --extra fcs --extra plots --extra umap
# The test tools have no floors, and may not lift anyone else's.
uv pip freeze >"$work/floors.txt"
uv pip install --quiet --constraint "$work/floors.txt" --editable . hatchling hypothesis jsonschema pytest pytest-xdist \
  scikit-learn

# Quick is all but the comparisons on real data and the manual's examples. Old libraries warn of each other's age.
python -m pytest -n auto --dist loadfile -W ignore::DeprecationWarning \
  --ignore-glob "*/test_real_data.py" --ignore tests/test_docs.py
