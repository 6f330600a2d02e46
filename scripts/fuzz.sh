#!/usr/bin/env bash
# Fuzzes the parsers, starting from fuzz/seeds/. Needs a nightly toolchain and a C++ compiler.
#   scripts/fuzz.sh [SECONDS PER TARGET [TARGET...]]
# After mending a find, copy it from fuzz/artifacts/ into fuzz/seeds/, where `cargo test` runs it.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
seconds=${1:-600}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then
  all=$(cargo fuzz list)
  mapfile -t targets <<<"$all"
fi

for target in "${targets[@]}"; do
  mkdir -p "fuzz/corpus/$target"
  # The parsers are safe Rust, so a sanitizer would only slow them. Overflow checks stay on.
  cargo +nightly fuzz run --sanitizer none --debug-assertions --codegen-units 16 "$target" \
    "fuzz/corpus/$target" "fuzz/seeds/$target" -- \
    -max_total_time="$seconds" -timeout=10 -rss_limit_mb=1024 -print_final_stats=1
done
