#!/usr/bin/env bash
# Builds a release into dist/release/: for each architecture a tarball, an image archive and a
# tarball of the kubectl plugin, each with its programs' bills of materials; that plugin's manifest
# for krew; and SHA256SUMS. Needs no registry and no container daemon.
#   scripts/package.sh [amd64] [arm64]
#   RELEASE_URL  where the files will be served, for the manifest  [none: it names the files alone]
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh
# shellcheck source=scripts/lib/krew.sh
. scripts/lib/krew.sh
# shellcheck source=scripts/lib/notices.sh
. scripts/lib/notices.sh
# shellcheck source=scripts/lib/static.sh
. scripts/lib/static.sh
# shellcheck source=scripts/lib/sbom.sh
. scripts/lib/sbom.sh

release=dist/release
version=$(crate_version)

# Sets this shell up to build for ARCH and TARGET from another architecture.
prepare_cross() {
  local arch=$1 target=$2 triple=${2/-unknown/} variable=${2//-/_}
  require "$triple-gcc" "gcc-${triple//_/-}"
  require "/usr/$triple/lib/libc.a" "libc6-dev-$arch-cross"
  export "CC_$variable=$triple-gcc" "CARGO_TARGET_${variable^^}_LINKER=$triple-gcc"
}

# add_sboms DIRECTORY TARGET PACKAGE...: for the programs of one of scripts/build.sh's builds.
add_sboms() {
  local program
  for program in "${@:3}"; do sbom "$1/$program" "${@:2}" >"$1/$program.cdx.json"; done
}

package() {
  local arch=$1 name=podlease-$version-linux-$1 target
  target=$(cpu_of "$arch")-unknown-linux-gnu
  (
    is_native "$arch" || prepare_cross "$arch" "$target"
    scripts/build.sh "$target" "$work/$name"
  )
  add_sboms "$work/$name" "$(plugin_target "$target")" podlease
  add_sboms "$work/$name" "$target" podlease-agent kubectl-podlease
  cp -r LICENSE README.md CHANGELOG.md SECURITY.md conf docs "$work/$notices_name" "$work/$name"
  stable_tar "$work" "$name" | gzip -9n >"$work/release/$name.tar.gz"
  stable_tar "$work/$name" kubectl-podlease{,.cdx.json} LICENSE "$notices_name" |
    gzip -9n >"$work/release/kubectl-$name.tar.gz"
  make_podlease_image "$work/release/$name.image.tar" "$arch" "$work/$name"
}

(($#)) || set -- amd64 arm64
for arch; do
  cpu=$(cpu_of "$arch")
  # Without musl, the build would go on and make a slower plugin.
  for target in "$cpu"-unknown-linux-{gnu,musl}; do
    get_target "$target" || die "needs Rust's library for $target, which rustup could not add"
  done
done
if grep -n ' image: ' conf/kubernetes/*.yaml | grep -v " $(podlease_image_name)$" >&2; then
  die "these manifests do not name $(podlease_image_name)"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/release"
require jq jq
require_cyclonedx
notices >"$work/$notices_name"
for arch; do package "$arch"; done
krew_manifest "$version" "$work"/release/kubectl-*.tar.gz >"$work/release/podlease.yaml"
(cd "$work/release" && sha256sum kubectl-* podlease* >SHA256SUMS)

rm -rf "$release"
mkdir -p dist
mv "$work/release" "$release"
cat "$release/SHA256SUMS"
