# shellcheck shell=bash
# The licence notices of what is linked into the programs. Sourced after require.sh.

# c_library_notice NAME DEBIAN_PACKAGE
c_library_notice() {
  # Apart from the tests' peers, which must not come upon another C library.
  local peers=$peers/notices
  local file=$peers/root/usr/share/doc/$2/copyright
  [[ -s $file ]] || apt_unpack "$2" >&2 || die "needs Debian's $2, for its notice"
  printf '\n======== %s ========\n\n' "$1"
  cat "$file"
}

# To stdout.
notices() {
  have cargo-about || cargo install --locked --debug --root "$peers" --features cli cargo-about@0.9.3
  echo "The programs of podlease contain Rust's standard library (MIT OR Apache-2.0) and the following."
  c_library_notice "musl, in podlease" musl
  c_library_notice "glibc, in the other programs" libc6
  cat /usr/share/common-licenses/LGPL-2.1
  cargo fetch --locked
  cargo about generate --workspace --frozen --fail --config scripts/notices/about.toml scripts/notices/crates.hbs
}
