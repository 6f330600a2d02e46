#!/usr/bin/env bash
# Builds the static release binaries into dist/bin/. Needs only Rust and a C toolchain.
#   scripts/build.sh [--plugin] [TARGET [DIRECTORY]]
# With --plugin it builds podlease alone, which needs none of the Kubernetes libraries.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/static.sh
. scripts/lib/static.sh

plugin_only=
if [[ ${1:-} == --plugin ]]; then
  plugin_only=1
  shift
fi
target=${1:-$(host_target)}
out=${2:-dist/bin}
mkdir -p "$out"

# build PACKAGE FEATURES PROGRAM...: one package at a time, or Cargo would pool their features.
build() {
  local program programs=("${@:3}")
  static_cargo "$target" build --release --locked -p "$1" --no-default-features --features "$2" \
    "${programs[@]/#/--bin=}"
  for program in "${programs[@]}"; do
    # install unlinks first, so a copy that is running is no obstacle.
    install -m 755 "$(static_dir "$target")/$program" "$out/$program"
  done
}

# By itself, so that nothing of the others' can be linked into it.
build podlease "" podlease
[[ -z $plugin_only ]] || exit 0
build podlease agent podlease-sync podlease-agent
build kubectl-podlease "" kubectl-podlease
