#!/usr/bin/env bash
# Installs what is missing of the given groups, on Debian 12, as root or through sudo.
# Usage: deploy/install-deps.sh [build] [test] [lint] [package]      default: build
#
# What Debian lacks (a current PyTorch, grpcurl, buf, ruff) goes into a conda-forge environment in
# the user's cache folder, if micromamba is on PATH. Without it, the tests that need these skip.
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/common.sh"

debian=(
  g++ cmake make ninja-build pkg-config git python3 python3-dev
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc libabsl-dev libre2-dev
  libc-ares-dev libssl-dev zlib1g-dev libcli11-dev libsqlitecpp-dev libsqlite3-dev
  libtomlplusplus-dev libfmt-dev libspdlog-dev libutfcpp-dev libxxhash-dev
  libboost1.81-dev
)
# Another build of Node.js brings its own npm, which Debian's would conflict with.
command -v npm >/dev/null || debian+=(nodejs npm)
conda=()

for group in "$@"; do
  case $group in
    build) ;;
    test)
      debian+=(
        libgtest-dev libgmock-dev librapidcheck-dev libconcurrentqueue-dev liblttng-ust-dev
        lttng-tools graphviz sqlite3 strace openssl procps man-db systemd systemd-container dpkg-dev
        prometheus victoria-metrics chromium chromium-driver libfaketime
        golang-go golang-google-grpc-dev protoc-gen-go protoc-gen-go-grpc
        # Else apt takes 1.3, which cannot read what protoc-gen-go writes.
        golang-github-golang-protobuf-1-5-dev
      )
      conda+=(
        python=3.12 pytorch-cpu numpy pytest pytest-timeout pytest-xdist pip grpcio protobuf
        opentelemetry-proto grpcurl scikit-build-core selenium
      )
      ;;
    lint)
      debian+=(clang-19 clang-format-19 clang-tidy-19 libclang-rt-19-dev llvm-19 shellcheck)
      conda+=(python=3.12 buf ruff mypy)
      ;;
    package) debian+=(dpkg-dev file patchelf) ;;
    *)
      echo "install-deps: unknown group '$group'; there are build, test, lint and package" >&2
      exit 2
      ;;
  esac
done

install_debian() {
  local package installed missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "install-deps: this is not Debian; install the equivalents of: $*" >&2
    return
  fi
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "install-deps: installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
  # Debian starts what it installs. The tests run servers of their own, so leave no port open.
  [[ -d /run/systemd/system ]] || return 0
  for package in "${missing[@]}"; do
    case $package in
      prometheus | victoria-metrics) "${as_root[@]}" systemctl disable --now "$package" ;;
      lttng-tools) "${as_root[@]}" systemctl disable --now lttng-sessiond ;;
    esac
  done
}

if ((${#conda[@]})) && ! install_conda "$tools_dir" "${conda[@]}"; then
  echo "install-deps: micromamba could not provide, or is not on PATH: ${conda[*]}" >&2
  [[ -z ${CI:-} ]] || exit 1
  echo "install-deps: going on with Debian's packages; tests that need more will be skipped" >&2
  debian+=(python3-pytest python3-pytest-{timeout,xdist} python3-grpcio python3-protobuf python3-pip)
fi
install_debian "${debian[@]}"

if [[ " $* " == *" test "* && ! -d tests/devtools/node_modules ]]; then
  npm ci --prefix tests/devtools --ignore-scripts --no-audit --no-fund --silent ||
    echo "install-deps: npm could not provide DevTools' trace reader; its test cannot run" >&2
fi
