#!/usr/bin/env bash
# Runs pytest in a new environment: try_versions.sh PYTHON_VERSION lowest-direct|highest [ARGUMENT]...
# It needs micromamba, for that Python and for uv.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 resolution=$2
shift 2
folder=$PWD/.cache/versions/$version-$resolution

rm -rf "$folder"
micromamba create --yes --quiet --prefix "$folder/python" --channel conda-forge "python=$version" uv
uv=$folder/python/bin/uv
"$uv" venv --quiet --python "$folder/python/bin/python" "$folder/venv"
export VIRTUAL_ENV=$folder/venv PATH=$folder/venv/bin:$PATH NUMBA_CACHE_DIR=$folder/numba

# The tests' own tools have no bounds, so they come second, and may change no version.
"$uv" pip install --quiet --resolution "$resolution" --only-binary :all: \
  --requirements pyproject.toml --extra msk --extra registry
"$uv" pip freeze --quiet | tee "$folder/versions.txt" | xargs
"$uv" pip install --quiet --constraints "$folder/versions.txt" --editable '.[dev]'
exec pytest "$@"
