# shellcheck shell=bash
# A program's bill of materials, in CycloneDX. Sourced after require.sh and static.sh.

cyclonedx_version=0.5.10

# Neither Debian nor conda-forge has it. Its debug build compiles sooner, and validates what it writes.
require_cyclonedx() {
  local root=${peers:?}/cargo-cyclonedx-$cyclonedx_version
  [[ -x $root/bin/cargo-cyclonedx ]] ||
    cargo install --quiet --locked --debug --root "$root" "cargo-cyclonedx@$cyclonedx_version" ||
    die "needs cargo-cyclonedx $cyclonedx_version"
  PATH=$root/bin:$PATH
}

# describe_crates TARGET PACKAGE: as cargo-cyclonedx does, with the features of the whole workspace.
describe_crates() {
  local copy
  # The tool writes a file into each package's directory.
  copy=$(mktemp -d)
  cp -r Cargo.{toml,lock} benches crates src tests "$copy"
  SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-0} cargo-cyclonedx cyclonedx --manifest-path "$copy/Cargo.toml" \
    --target "$1" --format json --spec-version 1.5 -qq
  find "$copy" -name "$2.cdx.json" -exec cat {} +
  rm -r "$copy"
}

# linked_edges TARGET PACKAGE...: "NAME@VERSION NAME@VERSION" for each crate and each that it links,
# with the features of a build of just those packages.
linked_edges() {
  local packages=("${@:2}")
  cargo tree --locked --target "$1" "${packages[@]/#/--package=}" --edges normal,no-proc-macro \
    --prefix depth --format ' {p}' |
    awk 'NF { path[$1] = $2 "@" substr($3, 2); if ($1 > 0) print path[$1 - 1], path[$1] }'
}

# describe_c_library TARGET: the one that a static program has in it, and that Cargo knows nothing of.
describe_c_library() {
  local archive version package
  if [[ $1 == *-musl ]]; then
    archive=$(rustc --print target-libdir --target "$1")/self-contained/libc.a
    version=$(ar p "$archive" version.lo | strings | grep -xE '[0-9]+(\.[0-9]+){2}')
    jq -n --arg version "$version" '{name: "musl", $version, licenses: [{expression: "MIT"}],
      purl: "pkg:generic/musl@\($version)", cpe: "cpe:2.3:a:musl-libc:musl:\($version):*:*:*:*:*:*:*"}'
  else
    archive=$("${1/-unknown/}-gcc" -print-file-name=libc.a)
    package=$(dpkg-query --search "$(realpath "$archive")" | sed 's/: .*//')
    version=$(dpkg-query --show --showformat '${Version}' "$package")
    jq -n --arg version "$version" --arg package "${package%:*}" \
      --arg vendor "$(sed -n 's/^ID=//p' /etc/os-release)" \
      '{name: "glibc", $version, licenses: [{expression: "LGPL-2.1-or-later"}],
        purl: "pkg:deb/\($vendor)/\($package)@\($version | @uri)",
        cpe: "cpe:2.3:a:gnu:glibc:\($version | split("-")[0]):*:*:*:*:*:*:*"}'
  fi
}

# sbom PROGRAM_FILE TARGET PACKAGE...: to stdout. The packages are those of the build that made it.
sbom() {
  local edges c_library rust sum
  edges=$(linked_edges "${@:2}")
  c_library=$(describe_c_library "$2")
  rust=$(rustc -vV | sed -n 's/^release: //p')
  sum=$(sha256sum <"$1" | cut -c -64)
  describe_crates "$2" "${1##*/}" | jq -e --sort-keys --from-file scripts/lib/sbom.jq --arg edges "$edges" \
    --argjson c_library "$c_library" --arg rust "$rust" --arg sum "$sum"
}
