#!/usr/bin/env bash
# Runs the shipped chart, manifests and image on a real Kubernetes of one or two nodes, booted afresh
# in private namespaces for each scenario in scripts/e2e/scenarios/.
#   scripts/e2e-kubernetes.sh [SCENARIO NUMBER...]
# Needs root, Debian, micromamba and cgroup v1; installs the rest.
#   E2E_DIR             the programs, the nodes' disks, and logs  [podlease-e2e in $TMPDIR]
#   E2E_IMAGE           an image archive to test                  [built from this checkout]
#   E2E_RELEASED_IMAGE  the last release, to upgrade from         [built from git's history]
#   E2E_IPV6_ONLY       if set, the cluster has no IPv4; for scenario 1 only
#   E2E_HELM            helm's version                            [4.2.0]
set -euo pipefail
shopt -s inherit_errexit
[[ -z ${E2E_IMAGE:-} ]] || E2E_IMAGE=$(realpath -e "$E2E_IMAGE")
[[ -z ${E2E_RELEASED_IMAGE:-} ]] || E2E_RELEASED_IMAGE=$(realpath -e "$E2E_RELEASED_IMAGE")
E2E_DIR=$(realpath -m "${E2E_DIR:-${TMPDIR:-/tmp}/podlease-e2e}")
export E2E_DIR
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/e2e/images.sh
. scripts/e2e/images.sh

kubernetes=1.34.3
etcd=3.4.16
helm=${E2E_HELM:-4.2.0}
prometheus=2.34.0

check_machine() {
  [[ $EUID -eq 0 ]] || die "needs root"
  grep -q '^[1-9]' /proc/self/cgroup || die "needs cgroup v1"
  claim_dir "$E2E_DIR" 'run|var/(lib|log)'
}

install_peers() {
  require containerd containerd
  require runc runc
  require /usr/lib/cni/ptp containernetworking-plugins
  require /usr/share/doc/busybox-static busybox-static
  require curl curl
  require git git
  require ip iproute2
  require iptables iptables
  require jq jq
  require openssl openssl
  require_conda "$E2E_DIR/env" bin/kubelet kubernetes-{server,node,client}="$kubernetes" etcd="$etcd"
  link_program helm kubernetes-helm "$helm"
  # Debian builds its Prometheus without Kubernetes' service discovery.
  link_program prometheus prometheus "$prometheus"
}

# link_program PROGRAM CONDA_PACKAGE VERSION: puts it on the nodes' PATH.
link_program() {
  require_conda "$E2E_DIR/$1-$3" "bin/$1" "$2=$3"
  mkdir -p "$E2E_DIR/bin"
  ln -sf "$E2E_DIR/$1-$3/bin/$1" "$E2E_DIR/bin"
}

mapfile -t scenarios < <(printf '%s\n' scripts/e2e/scenarios/*.sh | sort -V)
if (($#)); then
  scenarios=()
  for number; do
    scenarios+=(scripts/e2e/scenarios/"$number"-*.sh)
    [[ -e ${scenarios[-1]} ]] || die "there is no scenario $number"
  done
fi

check_machine
install_peers
make_images
if grep -q released.sh "${scenarios[@]}"; then make_released_image; fi
trap 'scripts/e2e/node.sh down' EXIT

failures=0
for scenario in "${scenarios[@]}"; do
  name=$(basename "$scenario" .sh)
  logs=$E2E_DIR/logs/$name
  began=$SECONDS
  scripts/e2e/node.sh down
  rm -rf "$logs"
  echo "== $name"
  # Without the lock, which a node that outlived this script would hold for ever.
  if bash "$scenario" {lock}<&-; then
    echo "PASS $name in $((SECONDS - began))s"
  else
    scripts/e2e/node.sh save-logs "$logs"
    echo "FAIL $name; logs are in $logs"
    failures=$((failures + 1))
  fi
done
echo "$((${#scenarios[@]} - failures)) of ${#scenarios[@]} scenarios passed"
((failures == 0))
