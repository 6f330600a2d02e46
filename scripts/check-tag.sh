#!/usr/bin/env bash
# Fails unless TAG is the tag of this checkout's version, which the chart and the changelog must have too.
#   scripts/check-tag.sh TAG
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/lib/image.sh
. scripts/lib/image.sh

(($# == 1)) || die "usage: scripts/check-tag.sh TAG"
version=$(crate_version)
chart=conf/helm/podlease/Chart.yaml
[[ $1 == "v$version" ]] || die "Cargo.toml has the version $version, so the tag must be v$version and not ${1@Q}"
grep -qxF "version: $version" "$chart" || die "the version in $chart is not $version"
grep -qxF "appVersion: \"$version\"" "$chart" || die "the appVersion in $chart is not $version"
[[ $(grep -m 1 '^## ' CHANGELOG.md) == "## $version" ]] || die "the first section of CHANGELOG.md is not $version"
