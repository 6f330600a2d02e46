#!/usr/bin/env bash
# Times podlease beside its last release, host-local and an empty program.
# docs/benchmark.md has the method.
#   scripts/bench.sh [pairs | quick | burst | size | slow | refusals | nonlocal | metrics | agent | claims]...
#   BENCH_READ_BACK    if set, the programs are read back from the disk, as after a reboot
#   BENCH_WHEREABOUTS  Whereabouts' program, for the part claims
#   PODLEASE_RELEASED  the last release's podlease  [built from git's history]
# It runs in private namespaces, so it needs root or unprivileged user namespaces.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/static.sh
. scripts/lib/static.sh
# shellcheck source=scripts/lib/peers.sh
. scripts/lib/peers.sh
# shellcheck source=scripts/lib/released.sh
. scripts/lib/released.sh

get_plugins
get_tool ip iproute2
[[ -x /usr/bin/time ]] || apt_install time || echo "the size and metrics parts need GNU time" >&2
[[ $# -gt 0 && " $* " != *" claims "* ]] || get_api_server
if [[ $# -eq 0 || " $* " =~ \ (agent|claims)\  ]]; then scripts/build.sh; else scripts/build.sh --plugin; fi

work=$(realpath -m "${CARGO_TARGET_DIR:-target}/bench")
mkdir -p "$work"
# The stores of an earlier run.
rm -rf "$work"/.tmp*
if [[ -z ${PODLEASE_RELEASED:-} ]]; then
  PODLEASE_RELEASED=$work/podlease-$released_version
  [[ -x $PODLEASE_RELEASED ]] ||
    build_released 'scripts/build.sh --plugin' dist/bin/podlease "$PODLEASE_RELEASED" ||
    echo "could not build podlease $released_version, so its cells stay empty" >&2
fi
build_floor() {
  rustc --edition 2024 -C opt-level=s -C lto=fat -C codegen-units=1 -C panic=abort -C strip=symbols \
    "${static_flags[@]}" "$@" benches/plugin/floor.rs
}
build_floor -o "$work/floor"
build_floor -o "$work/bare-floor" --cfg bare --target "$(plugin_target "$(host_target)")"
# The driver's own time is in every sample, so it is optimised; the crates beside it need not be.
driver=$(cargo rustc --locked --bench plugin --message-format=json -- -C opt-level=3 |
  sed -n 's/.*"executable":"\([^"]*\/plugin-[^"]*\)".*/\1/p')

# How a file lies in the page cache changes its time by about a third, so each is written just now.
# fresh FILE [NAME]
fresh() {
  local copy=$work/fresh/${2:-${1##*/}}
  install -D "$1" "$copy" || return
  [[ -z ${BENCH_READ_BACK:-} ]] || { sync "$copy" && dd if="$copy" iflag=nocache count=0 status=none; } || return
  echo "$copy"
}
BENCH_PODLEASE=$(fresh dist/bin/podlease)
[[ -z ${BENCH_WHEREABOUTS:-} ]] || BENCH_WHEREABOUTS=$(fresh "$BENCH_WHEREABOUTS")
# The agent runs the podlease that lies beside it.
[[ ! -x dist/bin/podlease-agent ]] || fresh dist/bin/podlease-agent >/dev/null
BENCH_FLOOR=$(fresh "$work/floor")
BENCH_BARE_FLOOR=$(fresh "$work/bare-floor")
BENCH_HOST_LOCAL=$(fresh "${PODLEASE_PEERS:-/usr/lib/cni}/host-local")
[[ ! -x $PODLEASE_RELEASED ]] || PODLEASE_RELEASED=$(fresh "$PODLEASE_RELEASED" released)
export PODLEASE_RELEASED BENCH_PODLEASE BENCH_FLOOR BENCH_BARE_FLOOR BENCH_HOST_LOCAL BENCH_STORES=$work
as_root=()
[[ $EUID -eq 0 ]] || as_root=(--map-root-user)
exec unshare "${as_root[@]}" --net --mount --pid --mount-proc --kill-child \
  sh -ec 'mount -t tmpfs tmpfs /run; exec "$@"' sh "$driver" "$@"
