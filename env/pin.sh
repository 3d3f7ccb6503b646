#!/bin/sh
# Pin the Python packages by hash, from pyproject.toml. Needs uv. Pass --upgrade for newer ones.
set -eu
cd "$(dirname "$0")/.."
pin() { uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-annotate --custom-compile-command "sh env/pin.sh" "$@"; }
pin --group bootstrap -o env/bootstrap.txt "$@"
pin pyproject.toml --extra lab --extra dask --group build --group dev -o env/requirements-dev.txt "$@"
pin pyproject.toml --extra lab --group build --constraints env/requirements-dev.txt -o env/requirements.txt "$@"
