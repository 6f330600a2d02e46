# shellcheck shell=bash
# The licence notices of what is linked into the programs. Sourced after require.sh.

notice_heading() { printf '\n======== %s ========\n\n' "$1"; }

# c_library_notice NAME DEBIAN_PACKAGE
c_library_notice() {
  # Apart from the tests' peers, which must not come upon another C library.
  local peers=$peers/notices
  local file=$peers/root/usr/share/doc/$2/copyright
  [[ -s $file ]] || apt_unpack "$2" >&2 || die "needs Debian's $2, for its notice"
  notice_heading "$1"
  cat "$file"
}

# One line for each crate that may be linked in: its name, version and licence, a tab, its directory.
linked_crates() {
  local linked
  linked=$(cargo tree --locked --workspace --edges normal,no-proc-macro --prefix none --format '{p}' \
    --target x86_64-unknown-linux-musl --target aarch64-unknown-linux-gnu)
  cargo metadata --locked --format-version 1 | jq -r --arg linked "$linked" '
    [$linked | split("\n")[] | rtrimstr(" (*)")] as $linked
    | .packages[] | select(.source != null and ("\(.name) v\(.version)" | IN($linked[])))
    | "\(.name) \(.version): \(.license)\t\(.manifest_path | rtrimstr("/Cargo.toml"))"'
}

# licence_files DIRECTORY: those of code that a crate has taken from elsewhere lie deeper.
licence_files() {
  find "$1" -type f -regextype egrep -regex '.*/(LICEN[CS]E|COPYING|COPYRIGHT|NOTICE)[^/]*' -printf '%P\n' |
    LC_ALL=C sort
}

# To stdout. Many crates have the same text, which stands once.
notices() {
  local crates crate dir files file sum
  local -A first_with=()
  echo "The programs of podlease contain Rust's standard library (MIT OR Apache-2.0) and the following."
  c_library_notice "musl, in podlease" musl
  c_library_notice "glibc, in the other programs" libc6
  cat /usr/share/common-licenses/LGPL-2.1
  crates=$(linked_crates)
  while IFS=$'\t' read -r crate dir; do
    notice_heading "$crate"
    files=$(licence_files "$dir")
    if [[ -z $files ]]; then
      echo "The crate has no licence file of its own."
      continue
    fi
    while read -r file; do
      sum=$(sha256sum <"$dir/$file")
      if [[ -n ${first_with[$sum]:-} ]]; then
        echo "$file is the same as ${first_with[$sum]}."
      else
        first_with[$sum]="$file of ${crate%%:*}"
        cat "$dir/$file"
      fi
    done <<<"$files"
  done <<<"$crates"
}
