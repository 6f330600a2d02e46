# shellcheck shell=bash
# How a static release binary is built. Sourced from the repository's root.

# docs/benchmark.md gives the reasons.
static_flags=(-C target-feature=+crt-static -C relocation-model=static -C force-unwind-tables=no)
# The path is from the repository's root, where Cargo runs the linker.
# shellcheck disable=SC2034,SC2054 # scripts/build.sh uses it, and the commas are the linker's.
plugin_flags=(-C symbol-mangling-version=v0 -C link-arg=-Wl,-T,scripts/lib/cold-code.ld)

host_target() { rustc -vV | sed -n 's/^host: //p'; }

has_target() { [[ -d $(rustc --print target-libdir --target "$1") ]]; }

# get_target TARGET: whether Rust has a standard library for it, or rustup could add one.
get_target() {
  has_target "$1" || { command -v rustup >/dev/null && rustup target add "$1" >&2 && has_target "$1"; }
}

# plugin_target TARGET: the same with musl, which starts much faster than glibc, if that can be had.
plugin_target() {
  local musl=${1/%-gnu/-musl}
  if get_target "$musl"; then
    echo "$musl"
  else
    echo "Rust has no library for $musl. podlease gets glibc instead, and will start more slowly." >&2
    echo "$1"
  fi
}

# static_cargo TARGET SUBCOMMAND [ARG...]
# The explicit target keeps the flags away from build scripts and macros, which cannot be static.
static_cargo() {
  RUSTFLAGS="${RUSTFLAGS:-} ${static_flags[*]}" cargo "$2" --target "$1" "${@:3}"
}

static_dir() { echo "${CARGO_TARGET_DIR:-target}/$1/release"; }
