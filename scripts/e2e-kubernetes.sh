#!/usr/bin/env bash
# Runs the shipped chart, manifests and image on a real Kubernetes of one or two nodes, booted afresh
# in private namespaces for each scenario in scripts/e2e/scenarios/.
#   scripts/e2e-kubernetes.sh [SCENARIO NUMBER...]
# Needs root, Debian, micromamba, and cgroup v1 or v2; installs the rest.
#   E2E_DIR             the programs, the nodes' disks, and logs  [podlease-e2e in $TMPDIR]
#   E2E_IMAGE           an image archive to test                  [built from this checkout]
#   E2E_RELEASED_IMAGE  the last release, to upgrade from         [built from git's history]
#   E2E_CURRENT_NODES   those with containerd 2 and plugins 1.9   [node2]
#   E2E_IPV6_ONLY       if set, the cluster has no IPv4; for scenario 1 only
#   E2E_HELM            helm's version                            [4.2.0]
#   E2E_SLOWDOWN        a whole number that multiplies timeouts   [1]
# shellcheck source=scripts/e2e/prepare.sh
. "$(dirname "$0")/e2e/prepare.sh"

prepare "$@"
# Without the lock, which a node that outlived this script would hold for ever.
scripts/e2e/run.sh "${scenarios[@]}" {lock}<&-
