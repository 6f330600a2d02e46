#!/usr/bin/env bash
# Uses podlease in each form in which it ships, from outside the checkout: every tarball and image
# in dist/release/ (under qemu-user where foreign), the manifest for krew, the Containerfile, and
# `cargo install` of HEAD. Run scripts/package.sh first. Needs root, for buildah.
set -euo pipefail
shopt -s inherit_errexit nullglob
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh

repo=$PWD
release=$repo/dist/release
version=$(crate_version)
image=$(podlease_image_name)
[[ -e $release/SHA256SUMS ]] || die "run scripts/package.sh first"
require jq jq
require readelf binutils
require buildah buildah

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || die "$1: got '$2', expected '$3'"; }

# exercise DIRECTORY [EMULATOR]: installs the plugin, then leases and releases through the copy.
exercise() {
  local from=$1 run=("${@:2}") node
  node=$(mktemp -d -p "$work")
  call() {
    jq -n --arg dir "$node" '{cniVersion: "1.0.0", name: "pods",
        ipam: {type: "podlease", subnet: "203.0.113.0/24", dataDir: $dir}}' |
      CNI_COMMAND=$1 CNI_CONTAINERID=$2 CNI_IFNAME=eth0 CNI_NETNS=/dev/null \
        "${run[@]}" "$node/bin/host-local"
  }
  expect version "$("${run[@]}" "$from/podlease" --version)" "podlease $version"
  # Twice, since an optimised build must still know itself from an original.
  for _ in 1 2; do
    "${run[@]}" "$from/podlease" install --as-host-local --bin-dir "$node/bin" >/dev/null
  done
  expect install "$(cd "$node/bin" && echo *)" "host-local podlease"
  expect ADD "$(call ADD a | jq -r '.ips[].address')" 203.0.113.2/24
  expect ADD "$(call ADD b | jq -r '.ips[].address')" 203.0.113.3/24
  call CHECK a
  call DEL a
  expect DEL "$(cd "$node/pods" && echo 203.*)" 203.0.113.3
}

# Or buildah would make its lock file in the machine's /etc/cni.
printf '[network]\nnetwork_config_dir = "%s"\n' "$work/net.d" >"$work/containers.conf"
export CONTAINERS_CONF=$work/containers.conf
images() { buildah --root "$work/images" --runroot "$work/run" --storage-driver vfs "$@"; }

# check_image IMAGE ARCH DIRECTORY: it holds that directory's binaries, licences and bills of materials, and no more.
check_image() {
  local container root file
  expect image "$(images inspect --type image "$1" |
    jq -c '.OCIv1 | [.architecture, .config.Entrypoint]')" "[\"$2\",[\"/podlease\"]]"
  container=$(images from --pull-never --arch "$2" "$1")
  root=$(images mount "$container")
  expect "the image's files" "$(cd "$root" && stat -L -c %n:%a -- * | LC_ALL=C sort | xargs)" \
    "$(echo LICENSE:644 podlease-agent{.cdx.json:644,:755} "$notices_name:644" podlease-sync:755 podlease{.cdx.json:644,:755})"
  for file in "$root"/*; do cmp "$file" "$3/${file##*/}"; done
  images rm "$container" >/dev/null
  images rmi "$1" >/dev/null
}

# check_kubectl_plugin ARCH DIRECTORY [EMULATOR]: gets it as krew would, by the manifest.
check_kubectl_plugin() {
  local platform archive from
  platform=$(grep -A 3 -F "{ os: linux, arch: $1 }" "$release/podlease.yaml")
  field() { sed -n "s/^ *$1: \"\(.*\)\"$/\1/p" <<<"$platform"; }
  archive=$release/$(basename "$(field uri)")
  expect "the manifest's sum" "$(field sha256)" "$(sha256sum <"$archive" | cut -c -64)"
  from=$(mktemp -d -p "$work")
  tar -xf "$archive" -C "$from"
  cmp "$from/LICENSE" "$repo/LICENSE"
  cmp "$from/$notices_name" "$2/$notices_name"
  cmp "$from/kubectl-podlease.cdx.json" "$2/kubectl-podlease.cdx.json"
  cmp "$from/$(field bin)" "$2/kubectl-podlease"
  expect version "$("${@:3}" "$from/$(field bin)" --version)" "kubectl-podlease $version"
}

# check_sbom PROGRAM_FILE TARGET NAMES: of some telling components, it lists just those.
check_sbom() {
  local sbom=$1.cdx.json traced
  ask() { jq -r "$1" "$sbom"; }
  expect "$sbom" "$(ask '.bomFormat, (.metadata | (.component | .name, .version, .hashes[].content),
      (.properties[] | select(.name == "cdx:rustc:sbom:target:triple").value))' | xargs)" \
    "CycloneDX ${1##*/} $version $(sha256sum <"$1" | cut -c -64) $2"
  # The last three are a macro, a tool of the build and a tool of the tests.
  expect "$sbom" "$(ask '.components[].name | select(IN("dlmalloc", "glibc", "indicatif", "kube", "musl",
      "rust-std", "rustls", "tokio", "serde_derive", "cc", "proptest"))' | LC_ALL=C sort | xargs)" "$3"
  expect "$sbom, without a licence or a URL" "$(ask '.components[] | select(.licenses and .purl | not).name')" ""
  expect "$sbom, references to nothing" \
    "$(ask '[.dependencies[] | .ref, .dependsOn[]] - [(.metadata.component, .components[])["bom-ref"]] | .[]')" ""
  expect "$sbom, what differs between builds" "$(ask '.serialNumber // empty, (.. | strings | select(test("file:///")))')" ""
  # A crate that can panic leaves the path of its source in the program.
  traced=$(grep -aoE 'registry/src/[[:alnum:].-]+/[[:alnum:]_.+-]+/' "$1" | cut -d / -f 4 | sort -u) ||
    die "$1 names no crate"
  expect "$sbom, crates that are in the program and not listed" \
    "$(comm -23 - <(ask '.components[] | "\(.name)-\(.version)"' | sort) <<<"$traced")" ""
}

check_architecture() {
  local arch=$1 name=podlease-$version-linux-$1 emulator=() program linux
  if ! is_native "$arch"; then
    emulator=("qemu-$(cpu_of "$arch")-static")
    (cd "$repo" && require "${emulator[0]}" qemu-user-static)
  fi
  tar -xf "$release/$name.tar.gz"
  for program in podlease podlease-agent kubectl-podlease; do
    [[ $(readelf -l "$name/$program") != *INTERP* ]] || die "$name/$program is not static"
  done
  if grep -qaE 'rustls|HTTP/1' "$name/podlease"; then die "$name/podlease has TLS or HTTP in it"; fi
  if grep -qa GLIBC_TUNABLES "$name/podlease"; then die "$name/podlease has glibc in it"; fi
  expect notices "$(grep -cE '^=+ (musl,|glibc,|serde_json|rustls) ' "$name/$notices_name")" 4
  exercise "$work/$name" "${emulator[@]}"
  expect podlease-sync "$(readlink "$name/podlease-sync")" podlease-agent
  for program in podlease-agent podlease-sync; do
    expect version "$("${emulator[@]}" "$name/$program" --version)" "$program $version"
  done
  echo "ok $name.tar.gz${emulator[0]:+, under ${emulator[0]}}"
  linux=$(cpu_of "$arch")-unknown-linux
  check_sbom "$name/podlease" "$linux-musl" "dlmalloc musl rust-std"
  check_sbom "$name/podlease-agent" "$linux-gnu" "glibc kube rust-std rustls tokio"
  check_sbom "$name/kubectl-podlease" "$linux-gnu" "glibc indicatif rust-std"
  echo "ok the bills of materials for $arch"
  check_kubectl_plugin "$arch" "$name" "${emulator[@]}"
  echo "ok kubectl-$name.tar.gz, as podlease.yaml describes it"

  images pull -q --arch "$arch" "oci-archive:$release/$name.image.tar" >/dev/null
  check_image "$image" "$arch" "$name"
  images pull -q --arch "$arch" "docker-archive:$release/$name.image.tar" >/dev/null
  check_image "$image" "$arch" "$name"
  echo "ok $name.image.tar, as an OCI and as a Docker archive"

  images build -q --arch "$arch" --build-arg BINARIES=. -f "$repo/Containerfile" -t built "$name" >/dev/null
  check_image localhost/built "$arch" "$name"
  echo "ok Containerfile for $arch"
}

(cd "$release" && sha256sum --check --strict --quiet SHA256SUMS)
echo "ok SHA256SUMS"
for tarball in "$release"/podlease-*.tar.gz; do
  arch=${tarball##*-}
  check_architecture "${arch%.tar.gz}"
done

cargo_install() {
  cargo install --quiet --locked --git "file://$repo" --rev "$(git -C "$repo" rev-parse HEAD)" \
    --root "$work/cargo" "$1"
}
cargo_install podlease
expect "cargo install" "$(cd cargo/bin && echo *)" podlease
exercise "$work/cargo/bin"
for program in podlease-agent kubectl-podlease; do
  cargo_install "$program"
  expect version "$("cargo/bin/$program" --version)" "$program $version"
done
echo "ok cargo install"
