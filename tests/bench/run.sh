#!/usr/bin/env bash
# Installs what is missing, builds, and runs benchmarks: each executable NAME.py in this folder.
# Ends with the targets that were missed, and leaves all that it printed in build/bench.log.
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
log=build/bench.log
: >"$log"
for script in "${scripts[@]}"; do
  printf '\n==== %s\n' "$script"
  PYTHONUNBUFFERED=1 tools_python "$script" | tee -a "$log" || status=1
done
printf '\n==== targets: %d met, %d missed\n' "$(grep -c ' met$' "$log")" "$(grep -c 'MISSED$' "$log")"
grep 'MISSED$' "$log" || true
exit "$status"
