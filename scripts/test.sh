#!/usr/bin/env bash
# Gets the tests' peers, builds the static release binaries and runs every test against them.
#   scripts/test.sh [ARGUMENTS FOR cargo test]
# As root it installs missing Debian packages. Otherwise it unpacks what it can under target/, and
# each test that cannot run is ignored. With CI=true such a test fails.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/peers.sh
. scripts/lib/peers.sh

get_test_peers
scripts/build.sh
# Which tests can run is decided when the suite is compiled.
touch tests/suite/main.rs
# Many tests mostly wait for a daemon.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$((3 * $(nproc)))}
PODLEASE_BIN=$PWD/dist/bin/podlease cargo test --locked --workspace --no-fail-fast "$@"
