# shellcheck shell=bash
# The end-to-end test's first scenario, on a cluster with no IPv4.

export peer=run
show new_cluster "30 pods start at once on a new node, from the shipped manifest"

under() { echo "IPv6-only Kubernetes"; }

# The end-to-end test gets the rest.
get_peers() {
  require_cgroups
  have micromamba || fail "needs micromamba"
}

run_check() {
  local image=${E2E_IMAGE:-$COMPAT_DIR/podlease.tar}
  [[ -n ${E2E_IMAGE:-} ]] || make_podlease_image "$image" "$(dpkg --print-architecture)" "$COMPAT_DIR/bin"
  E2E_IPV6_ONLY=1 E2E_IMAGE=$image E2E_DIR=$COMPAT_DIR/e2e scripts/e2e-kubernetes.sh 1
}
