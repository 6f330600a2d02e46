#!/usr/bin/env bash
# Runs scenarios, each on a new cluster, once prepare.sh has filled $E2E_DIR.
#   run.sh SCENARIO_FILE...
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/e2e/common.sh
. scripts/e2e/common.sh

# Scenarios compare every node's host-local with the one in /usr/lib/cni, so all nodes share one
# version of it, which is node1's.
run_scenario() {
  if at node1 is_listed_as_current; then
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount --bind "$0" /usr/lib/cni/host-local && exec bash "$1"' \
      "$current_plugins/host-local" "$1"
  else
    bash "$1"
  fi
}

trap 'scripts/e2e/node.sh down' EXIT

failures=0
for scenario; do
  name=$(basename "$scenario" .sh)
  logs=$E2E_DIR/logs/$name
  began=$SECONDS
  scripts/e2e/node.sh down
  rm -rf "$logs"
  echo "== $name"
  if run_scenario "$scenario"; then
    echo "PASS $name in $((SECONDS - began))s"
  else
    scripts/e2e/node.sh save-logs "$logs"
    echo "FAIL $name; logs are in $logs"
    failures=$((failures + 1))
  fi
done
echo "$(($# - failures)) of $# scenarios passed"
((failures == 0))
