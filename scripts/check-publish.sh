#!/usr/bin/env bash
# Publishes and signs a copy of dist/release/, and reads it back as a user would. The registry asks for
# a password, and is on loopback in a private network namespace. The key is made for this run.
# Run scripts/package.sh first. Needs root and micromamba.
#   RELEASE_DIR  the release's files  [dist/release]
set -euo pipefail
shopt -s inherit_errexit
[[ -z ${RELEASE_DIR:-} ]] || RELEASE_DIR=$(realpath -e "$RELEASE_DIR")
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh
# shellcheck source=scripts/lib/registry.sh
. scripts/lib/registry.sh

packaged=${RELEASE_DIR:-dist/release}
[[ -e $packaged/SHA256SUMS ]] || die "run scripts/package.sh first"
require ip iproute2
require curl curl
require_publishers
require_cosign
require_registry
# The registry ends with pid 1.
(($$ == 1)) || exec unshare --net --pid --fork --kill-child --mount-proc scripts/check-publish.sh

version=$(crate_version)
repository=$loopback_registry/owner/podlease
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
release=$work/release
cp -r "$packaged" "$release"
# No credentials or settings of the caller's.
unset "${!XDG_@}" "${!HELM_@}" "${!COSIGN_@}" DOCKER_CONFIG
export HOME=$work RELEASE_DIR=$release COSIGN_PASSWORD=

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || die "$1: got '$2', expected '$3'"; }

quietly() { "$@" >"$work/output" 2>&1 || die "$* failed: $(<"$work/output")"; }

# expect_refusal TEXT COMMAND...
expect_refusal() {
  if "${@:2}" >"$work/output" 2>&1; then die "${*:2} did not fail"; fi
  grep -qF -- "$1" "$work/output" || die "${*:2} did not say '$1', but: $(<"$work/output")"
}

start_registry() {
  ip link set lo up
  # The registry takes only bcrypt. Perl comes with every Debian.
  perl -e 'print "user:", crypt("password", q($2b$04$) . "." x 22), "\n"' >"$work/passwords"
  {
    registry_config "$work/registry"
    echo "auth: {htpasswd: {realm: check, path: $work/passwords}}"
  } >"$work/registry.yaml"
  docker-registry serve "$work/registry.yaml" >"$work/registry.log" 2>&1 &
  quietly curl --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused "http://$loopback_registry/"
}

check_image() {
  local archive arch architectures=()
  expect "the image's digest" "$repository@$(crane digest "$repository:$version")" "$image"
  quietly crane validate --remote "$image" --fast
  for archive in "$release"/*.image.tar; do
    arch=${archive##*-}
    arch=${arch%.image.tar}
    architectures+=("linux/$arch")
    expect "the digest for $arch" "$(crane digest --platform "linux/$arch" "$image")" \
      "$(tar -x -O -f "$archive" index.json | jq -r '.manifests[].digest')"
    crane export --platform "linux/$arch" "$image" "$work/files.tar"
    cmp <(tar -x -O -f "$work/files.tar" podlease) \
      <(tar -x -O -f "${archive%.image.tar}.tar.gz" "podlease-$version-linux-$arch/podlease")
  done
  expect "the index" "$(crane manifest "$image" | jq -r '.manifests[].platform | "\(.os)/\(.architecture)"' | xargs)" \
    "${architectures[*]}"
  echo "ok the image, for ${architectures[*]}"
}

check_chart() {
  local mode pulled=$work/podlease-$version.tgz
  expect "the chart's digest" "${chart%@*}@$(crane digest "$repository/charts/podlease:$version")" "$chart"
  quietly helm pull --plain-http "oci://$repository/charts/podlease" --version "$version" --destination "$work"
  cmp "$pulled" "$release/${pulled##*/}"
  for mode in observe heal swap standalone remove; do
    expect "the images of mode $mode" \
      "$(helm template "$pulled" --set "mode=$mode" | sed -n 's/^ *image: //p' | sort -u)" "${image/@/:$version@}"
  done
  # `helm upgrade --reuse-values` would carry such a value over to the next release's chart.
  [[ $(helm show values "$pulled") != *"${image#*@}"* ]] || die "the chart's values have the digest"
  expect "the image under another tag" \
    "$(helm template "$pulled" --set image.tag=other | sed -n 's/^ *image: //p' | sort -u)" "$repository:other"
  echo "ok the chart, which pins ${image#*@}"
}

check_sums() {
  (cd "$release" && sha256sum --check --strict --quiet SHA256SUMS)
  expect "the files with a sum" "$(cut -c 67- "$release/SHA256SUMS" | xargs)" \
    "$(find "$release" -type f ! -name SHA256SUMS -printf '%P\n' | LC_ALL=C sort | xargs)"
  echo "ok SHA256SUMS"
}

check_repeating() {
  local before
  before=$(<"$release/SHA256SUMS")
  quietly scripts/publish.sh "$repository"
  expect "the sums after a second run" "$(<"$release/SHA256SUMS")" "$before"
  # Another time changes only the chart.
  SOURCE_DATE_EPOCH=$((${SOURCE_DATE_EPOCH:-0} + 60)) expect_refusal "already published" scripts/publish.sh "$repository"
  quietly crane copy --platform "$(crane manifest "$image" | jq -r '"linux/" + .manifests[0].platform.architecture')" \
    "$image" "$repository-taken:$version"
  expect_refusal "already published" scripts/publish.sh "$repository-taken"
  expect_refusal NAME_UNKNOWN crane ls "$repository-taken/charts/podlease"
  echo "ok a second run changes nothing, and other content is refused"
}

check_signatures() {
  local name reference verify=(--trusted-root "$work/root.json" --insecure-ignore-tlog)
  # These name no service, so cosign asks none.
  quietly cosign signing-config create --out "$work/services.json"
  quietly cosign trusted-root create --out "$work/root.json"
  for name in signer stranger; do quietly cosign generate-key-pair --output-key-prefix "$work/$name"; done
  quietly scripts/sign.sh --key "$work/signer.key" --signing-config "$work/services.json" --trusted-root "$work/root.json"
  for reference in "$repository:$version" "$repository/charts/podlease:$version" \
    $(crane manifest "$image" | jq -r --arg repository "$repository" '"\($repository)@\(.manifests[].digest)"'); do
    quietly cosign verify "${verify[@]}" --key "$work/signer.pub" "$reference"
  done
  expect_refusal "no matching" cosign verify "${verify[@]}" --key "$work/stranger.pub" "$image"
  quietly scripts/verify.sh "${verify[@]}" --key "$work/signer.pub"
  sed -i 1d "$release/SHA256SUMS"
  expect_refusal "failed to verify signature" scripts/verify.sh "${verify[@]}" --key "$work/signer.pub"
  echo "ok the signatures of the image, the chart and SHA256SUMS, by a key"
}

start_registry
expect_refusal UNAUTHORIZED scripts/publish.sh "$repository"
quietly crane auth login "$loopback_registry" --username user --password-stdin <<<password
quietly scripts/publish.sh "$loopback_registry/Owner/podlease"
{ read -r image && read -r chart; } <"$release/published.txt"
check_image
check_chart
check_sums
check_repeating
check_signatures
