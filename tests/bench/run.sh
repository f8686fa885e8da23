#!/usr/bin/env bash
# Installs what is missing, builds, and runs benchmarks: each executable NAME.py in this folder.
# Usage: tests/bench/run.sh [NAME...]      default: all
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/../../deploy/common.sh"

scripts=()
for name; do
  if [[ ! -x tests/bench/$name.py ]]; then
    echo "bench: there is no benchmark tests/bench/$name.py" >&2
    exit 2
  fi
  scripts+=("tests/bench/$name.py")
done
if ((${#scripts[@]} == 0)); then
  for script in tests/bench/*.py; do
    [[ ! -x $script ]] || scripts+=("$script")
  done
fi

deploy/install-deps.sh build test
# In an environment of its own, as its gRPC and protobuf need not be PyTorch's.
install_conda "$cache_dir/opentelemetry" libopentelemetry-cpp ||
  echo "bench: going on without OpenTelemetry, which needs micromamba" >&2
configure build -DRINGSIDE_BUILD_TESTS=ON -DRINGSIDE_OPENTELEMETRY_DIR="$cache_dir/opentelemetry"
build build

status=0
for script in "${scripts[@]}"; do
  printf '\n==== %s\n' "$script"
  tools_python "$script" || status=1
done
exit "$status"
