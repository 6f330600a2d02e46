#!/usr/bin/env bash
# Signs the image and the chart that scripts/publish.sh pushed, by their digests, and SHA256SUMS, which
# covers every file. Without flags cosign uses no key: it signs as the workflow that runs it, and
# enters that in Sigstore's public log.
#   scripts/sign.sh [FLAG FOR cosign...]
#   RELEASE_DIR  the release's files  [dist/release]
set -euo pipefail
[[ -z ${RELEASE_DIR:-} ]] || RELEASE_DIR=$(realpath -e "$RELEASE_DIR")
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/registry.sh
. scripts/lib/registry.sh

release=${RELEASE_DIR:-dist/release}
[[ -s $release/published.txt ]] || die "run scripts/publish.sh first"
(cd "$release" && sha256sum --check --strict --quiet SHA256SUMS)
require_cosign

mapfile -t published <"$release/published.txt"
# Recursive, so that one architecture's image can be verified without the index.
for reference in "${published[@]}"; do cosign sign --yes --recursive "$@" "$reference"; done
cosign sign-blob --yes --bundle "$release/SHA256SUMS.sigstore.json" "$@" "$release/SHA256SUMS" >/dev/null
