#!/usr/bin/env bash
# Installs what is missing, builds, and runs the unit tests and then the end-to-end tests.
# Usage: tests/run.sh [PYTEST_OPTION...]
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/../deploy/common.sh"
# shellcheck source=tests/suite.sh
source tests/suite.sh

deploy/install-deps.sh build test
configure build -DRINGSIDE_BUILD_TESTS=ON -DCMAKE_UNITY_BUILD=ON \
  -DCMAKE_COMPILE_WARNING_AS_ERROR="${CI:-OFF}"
build build
run_suite build . tests/e2e "$@"
