#!/usr/bin/env bash
# Fails if a crate that ships has an advisory in the RustSec database, which it fetches from GitHub.
# It is no part of .ci/run, since its answer changes while the code does not.
#   scripts/check-advisories.sh [ARGUMENTS FOR cargo deny check]
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/peers.sh
. scripts/lib/peers.sh

get_cargo_tool cargo-deny
cargo deny --locked --workspace check "$@" advisories
