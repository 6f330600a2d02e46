#!/usr/bin/env bash
# Verifies what scripts/sign.sh signed: SHA256SUMS and the files in it, the image and the chart.
#   scripts/verify.sh FLAG FOR cosign...    the flags say who must have signed
#   RELEASE_DIR  the release's files  [dist/release]
set -euo pipefail
[[ -z ${RELEASE_DIR:-} ]] || RELEASE_DIR=$(realpath -e "$RELEASE_DIR")
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/registry.sh
. scripts/lib/registry.sh

(($#)) || die "usage: scripts/verify.sh FLAG FOR cosign..."
release=${RELEASE_DIR:-dist/release}
require_cosign

cosign verify-blob --bundle "$release/SHA256SUMS.sigstore.json" "$@" "$release/SHA256SUMS"
(cd "$release" && sha256sum --check --strict --quiet SHA256SUMS)
mapfile -t published <"$release/published.txt"
cosign verify "$@" "${published[@]}" >/dev/null
