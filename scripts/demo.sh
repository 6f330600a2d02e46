#!/usr/bin/env bash
# Builds podlease, then leases, checks and releases addresses in a temporary directory.
# Needs no root, and touches no interface.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/build.sh --plugin
PATH=$PWD/dist/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Five addresses from a block that is reserved for documentation.
cat >"$work/demo.conf" <<JSON
{
  "cniVersion": "1.0.0",
  "name": "demo",
  "type": "bridge",
  "ipam": { "type": "podlease", "subnet": "198.51.100.0/29", "dataDir": "$work/leases" }
}
JSON

say() { printf '\n== %s\n' "$*"; }

# cni VERB POD: calls the plugin as a runtime does, and shows its answer.
cni() {
  local answer status=0
  answer=$(
    CNI_COMMAND=$1 CNI_CONTAINERID=sandbox-$2 CNI_IFNAME=eth0 CNI_NETNS=$work/netns/$2 \
      CNI_ARGS="K8S_POD_NAMESPACE=shop;K8S_POD_NAME=$2" podlease <"$work/demo.conf"
  ) || status=$?
  printf '%-5s %-6s %s\n' "$1" "$2" "${answer:-ok}"
  return "$status"
}

refused() {
  if cni "$@"; then
    echo "demo.sh: $* should have failed" >&2
    exit 1
  fi
}

show() {
  printf '\n$ podlease %s\n' "$*"
  podlease "$@" --conf-dir "$work"
}

say "Three pods get addresses"
for pod in web db cache; do cni ADD "$pod"; done
cni CHECK db

say "db goes away, and has no lease to check"
cni DEL db
refused CHECK db

say "These pods have no real namespaces, so nothing shows them live or stale"
show list
show status

say "A crash leaves an empty lease file, which host-local would keep for ever"
: >"$work/leases/demo/198.51.100.6"
show status

say "The pool fills up. podlease reclaims that lease, and refuses only when none is left"
for pod in api queue mail; do cni ADD "$pod"; done
refused ADD late

say "Who has had db's address?"
show history 198.51.100.3

say "Everything is released"
for pod in web cache api queue mail; do cni DEL "$pod"; done
show status
