#!/usr/bin/env bash
# Pushes the images that scripts/package.sh made as one image, REPOSITORY:VERSION, and then a chart
# that pins it by digest, REPOSITORY/charts/podlease:VERSION. Adds to the release's files and sums
# that chart, and published.txt with both digests. It replaces no version that the registry has.
#   scripts/publish.sh REPOSITORY
#   RELEASE_DIR  the release's files                                 [dist/release]
#   SOURCE_URL   the source's repository, for the image's annotation  [none]
# Credentials are those of `docker login`. Needs micromamba, for crane and helm.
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

(($# == 1)) || die "usage: scripts/publish.sh REPOSITORY"
# A repository on GitHub may have capitals, and one in a registry may not.
repository=${1,,}
# Without a host, the tools would push to a registry of their own choice.
[[ $repository =~ ^[a-z0-9-]+((\.[a-z0-9-]+)+(:[0-9]+)?|:[0-9]+)(/[a-z0-9._-]+)+$ ]] ||
  die "${1@Q} is not HOST/PATH, with no scheme and no tag"
release=${RELEASE_DIR:-dist/release}
version=$(crate_version)
image=$repository:$version
chart=$repository/charts/podlease:$version
chart_file=podlease-$version.tgz

# make_index LAYOUT: one OCI layout of every architecture's image, each with the digest of its archive.
make_index() {
  local archives archive
  mapfile -t archives < <(cut -c 67- "$release/SHA256SUMS" | grep -x "podlease-$version-linux-.*\.image\.tar")
  ((${#archives[@]})) || die "$release/SHA256SUMS lists no image of $version"
  mkdir "$1"
  for archive in "${archives[@]}"; do
    tar -x -f "$release/$archive" -C "$1" blobs oci-layout
    tar -x -O -f "$release/$archive" index.json
  done | jq --slurp --join-output --compact-output --arg version "$version" --arg source "${SOURCE_URL:-}" '{
    schemaVersion: 2,
    mediaType: "application/vnd.oci.image.index.v1+json",
    manifests: [.[].manifests[] | del(.annotations)],
    annotations: ({$version, $source}
      | with_entries(select(.value != "") | .key |= "org.opencontainers.image.\(.)"))}' >"$1/index.json"
}

# make_chart DIGEST: by sed, since the comments in the values are their manual.
make_chart() {
  local copy=$work/podlease
  cp -r conf/helm/podlease "$copy"
  sed -i "/^image:/,/^[^ ]/ s|^  repository: .*|  repository: $repository|" "$copy/values.yaml"
  printf %s "$1" >"$copy/image-digest"
  # Helm keeps the files' times.
  find "$copy" -exec touch -d "@${SOURCE_DATE_EPOCH:-0}" {} +
  helm package "$copy" --destination "$work" >/dev/null
  [[ -e $work/$chart_file ]] || die "the chart's version is not $version"
  [[ $(helm template "$work/$chart_file" | sed -n 's/^ *image: //p' | sort -u) == "$image@$1" ]] ||
    die "the chart would not run $image@$1"
}

digest_of() { echo "sha256:$(sha256sum <"$1" | cut -c -64)"; }
pushed_image() { crane digest "$image"; }
pushed_chart() { crane manifest "$chart" | jq -r '.layers[0].digest'; }

# is_pushed NAME READER DIGEST: stops if the registry has something else under that name, or cannot say.
is_pushed() {
  local found
  if found=$("$2" 2>"$work/error"); then
    [[ $found == "$3" ]] || die "$1 is already published, with other content. Give this release a new version"
  else
    # Some registries deny access to a repository that does not exist yet.
    grep -qE 'MANIFEST_UNKNOWN|NAME_UNKNOWN|DENIED' "$work/error" || die "cannot read $1: $(<"$work/error")"
    return 1
  fi
}

[[ -e $release/SHA256SUMS ]] || die "run scripts/package.sh first"
(cd "$release" && sha256sum --check --strict --quiet SHA256SUMS)
require_publishers
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

make_index "$work/image"
image_digest=$(digest_of "$work/image/index.json")
make_chart "$image_digest"

# crane knows by itself that a registry on loopback has no TLS.
helm_flags=()
[[ ! $repository =~ ^(127\.0\.0\.1|localhost): ]] || helm_flags=(--plain-http)
# Both are asked for before either is pushed, so that a refusal changes nothing.
has_chart=
if is_pushed "$chart" pushed_chart "$(digest_of "$work/$chart_file")"; then has_chart=1; fi
is_pushed "$image" pushed_image "$image_digest" || crane push --index "$work/image" "$image" >&2
[[ $(pushed_image) == "$image_digest" ]] || die "the registry gives $image another digest than the chart pins"
[[ -n $has_chart ]] || helm push "${helm_flags[@]}" "$work/$chart_file" "oci://$repository/charts" >&2
chart_digest=$(crane digest "$chart")

cp "$work/$chart_file" "$release"
cd "$release"
printf '%s\n' "${image%:*}@$image_digest" "${chart%:*}@$chart_digest" >published.txt
sha256sum "$chart_file" published.txt | LC_ALL=C sort -u -k 2 - SHA256SUMS >"$work/SHA256SUMS"
cp "$work/SHA256SUMS" .
cat published.txt
