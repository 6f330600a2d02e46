#!/usr/bin/env bash
# Builds the static release binaries into dist/bin/. Needs only Rust and a C toolchain.
#   scripts/build.sh [TARGET [DIRECTORY]]
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/static.sh
. scripts/lib/static.sh

target=${1:-$(host_target)}
out=${2:-dist/bin}
static_cargo "$target" build --release --locked --bins

mkdir -p "$out"
for program in podlease podlease-sync; do
  # install unlinks first, so a copy that is running is no obstacle.
  install -m 755 "$(static_dir "$target")/$program" "$out/$program"
done
