#!/usr/bin/env bash
# Build the manual as a site, with the API reference from the docstrings. Any warning, such as a broken link, fails.
# Usage: bash scripts/check_site.sh FOLDER   (then open FOLDER/index.html)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

python -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir "$root/docs" "$root" "$1"
cp "$1/README.html" "$1/index.html"
