#!/usr/bin/env bash
# Builds the static release binaries into dist/bin/. Needs only Rust and a C toolchain.
#   scripts/build.sh [--plugin] [TARGET [DIRECTORY]]
# With --plugin it builds podlease alone, which needs none of the Kubernetes libraries.
# podlease is linked with musl, for which rustup is asked to add its target. The others use glibc.
# For a foreign TARGET, name its gcc in CARGO_TARGET_<TARGET>_LINKER.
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

# build TARGET PACKAGE...: each package has a program of its own name.
build() {
  local program programs=("${@:2}")
  static_cargo "$1" build --release --locked "${programs[@]/#/--package=}"
  for program in "${programs[@]}"; do
    # install unlinks first, so a copy that is running is no obstacle.
    install -m 755 "$(static_dir "$1")/$program" "$out/$program"
  done
}

linker_variable() { echo "CARGO_TARGET_${1^^}_LINKER" | tr - _; }

plugin=$(plugin_target "$target")
# Rust brings its own musl, so the gcc that links for TARGET can link that too.
given=$(linker_variable "$target")
wanted=$(linker_variable "$plugin")
[[ -z ${!given:-} || -n ${!wanted:-} ]] || export "$wanted=${!given}"

# By itself, or Cargo would give its libraries the features that the others need.
RUSTFLAGS="${RUSTFLAGS:-} ${plugin_flags[*]}" build "$plugin" podlease
[[ -z $plugin_only ]] || exit 0
build "$target" podlease-agent kubectl-podlease
ln -sfn podlease-agent "$out/podlease-sync"
