# shellcheck shell=bash
# host-local, then podlease, then host-local again, under running pods.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

# Thirteen addresses, so that each plugin wraps round to those of the other's pods.
boot_with_host_local 10.244.0.0/28

bin=$state/opt/cni/bin
roll_out() {
  apply_manifest "$1"
  kubectl -n kube-system rollout status daemonset/podlease-host-local --timeout=180s >/dev/null
}

create_pods first-{1..10}
await_addresses 10
survivors=$(pod_addresses | grep '^first-[12] ')
saw "host-local: 10 pods"

roll_out swap-host-local
cmp "$bin/host-local" "$bin/podlease"
delete_pods first-{6..10}
create_pods second-{1..8}
await_addresses 13
[[ -d $lease_dir/../.podlease/pods ]] || fail "podlease was never called"
saw "podlease: freed 5 of host-local's leases, and filled the pool with 8 pods"

cp --remove-destination /usr/lib/cni/host-local "$bin/host-local"
await 90 "the DaemonSet to take the name back" cmp "$bin/host-local" "$bin/podlease"
saw "the DaemonSet took the name back from a reinstalled host-local"

roll_out restore-host-local
cmp "$bin/host-local" /usr/lib/cni/host-local
kubectl delete -f conf/kubernetes/restore-host-local.yaml >/dev/null
delete_pods first-{3..5} second-{1..4}
create_pods third-{1..7}
await_addresses 13
expect "the oldest pods" "$(pod_addresses | grep '^first-')" "$survivors"
saw "host-local again: freed 7 leases of both plugins, and filled the pool with 7 pods"

delete_pods --all
await_addresses 0
saw "no lease is left after the last pod"
