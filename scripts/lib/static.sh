# shellcheck shell=bash
# How a static release binary is built. Sourced from the repository's root.

# docs/benchmark.md gives the reasons.
static_flags=(-C target-feature=+crt-static -C relocation-model=static -C force-unwind-tables=no)

host_target() { rustc -vV | sed -n 's/^host: //p'; }

# static_cargo TARGET SUBCOMMAND [ARG...]
# The explicit target keeps the flags away from build scripts and macros, which cannot be static.
static_cargo() {
  RUSTFLAGS="${RUSTFLAGS:-} ${static_flags[*]}" cargo "$2" --target "$1" "${@:3}"
}

static_dir() { echo "${CARGO_TARGET_DIR:-target}/$1/release"; }
