#!/usr/bin/env bash
# Gets the tests' peers, builds the static release binaries and runs every test against them.
#   scripts/test.sh [ARGUMENTS FOR cargo test]
# As root it installs missing Debian packages. Otherwise it unpacks what it can under target/, and
# each test that cannot run is named. With CI=true such a test fails.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/peers.sh
. scripts/lib/peers.sh

get_plugins
get_cnitool
get_promtool
get_helm
get_kustomize
get_tool strace strace
get_tool prlimit util-linux
# Only tests that need root use these.
if [[ $EUID -eq 0 ]]; then
  get_tool cc gcc
  get_tool ip iproute2
  get_tool iptables iptables
  get_tool ping iputils-ping
fi

scripts/build.sh
PODLEASE_BIN=$PWD/dist/bin/podlease cargo test --locked --workspace --no-fail-fast "$@"
