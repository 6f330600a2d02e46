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

# build FEATURES PROGRAM...
build() {
  local program programs=("${@:2}")
  static_cargo "$target" build --release --locked --no-default-features --features "$1" \
    "${programs[@]/#/--bin=}"
  for program in "${programs[@]}"; do
    # install unlinks first, so a copy that is running is no obstacle.
    install -m 755 "$(static_dir "$target")/$program" "$out/$program"
  done
}

# By itself, so that nothing of the others' can be linked into it.
build "" podlease
[[ -n $plugin_only ]] || build agent podlease-sync podlease-agent
