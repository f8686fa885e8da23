#!/usr/bin/env bash
# Installs what is missing, builds, records the example engine and prints what Ringside saw.
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/common.sh"

deploy/install-deps.sh build
configure build
build build

# Folders of its own keep the demo out of your store, and away from a daemon that is running.
scratch=$(mktemp -d /tmp/ringside-demo.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
export RINGSIDE_RUNTIME_DIR=$scratch/run RINGSIDE_STATE_DIR=$scratch/state

show() {
  printf '\n$ ringside %s\n' "$*"
  build/bin/ringside "$@" 2>&1
}
show run -- build/bin/ringside-example-engine
for table in runs usage spans values steps dags; do
  show "$table"
done
