#!/usr/bin/env bash
# Run the tests on Python 3.13. The newest pandas and anndata do not install on 3.11.
# Usage: bash scripts/check_newest.sh [PYTHON]
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$(dirname "$0")/.."

if ! python=${1:-$(PYENV_VERSION=3.13 python3.13 -c "import sys; print(sys.executable)")}; then
  echo "There is no python3.13 here, so the newest dependencies were not tested." >&2
  exit
fi
"$python" -m venv --without-pip "$work/venv"
source "$work/venv/bin/activate"
uv pip install --quiet --compile-bytecode --editable ".[test]"

# What the page does in a browser does not depend on them.
python -m pytest -n auto --dist loadfile --ignore tests/plots/test_browser.py --ignore-glob "*/test_report_*.py"
