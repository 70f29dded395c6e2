#!/usr/bin/env bash
# Install the third-party clients beside this file, for `pytest -m clients -n0`. Needs Node 22, npm and uv.
set -euo pipefail
cd "$(dirname "$0")"

npm install --no-package-lock --no-audit --no-fund
uv venv --quiet --allow-existing .venv
uv pip install --quiet --compile-bytecode --python .venv --requirements requirements.txt
