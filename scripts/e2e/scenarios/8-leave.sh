# shellcheck shell=bash
# A cluster that began with podlease goes over to host-local, and podlease is removed.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

boot_with_podlease
create_pods old-{1,2}
await_addresses 2

# Well within the grace period of 30 seconds, which a pid 1 that ignored SIGTERM would use up.
kubectl delete -f conf/kubernetes/podlease.yaml --cascade=foreground --timeout=25s >/dev/null
conf=$state/etc/cni/net.d/10-podlease.conflist
jq --arg cidr "$(pod_cidrs)" \
  '.plugins[0].ipam |= {type: "host-local", ranges: [[{subnet: $cidr}]], routes}' "$conf" >"$conf.new"
mv "$conf.new" "$conf"

purge() { on_node /opt/cni/bin/podlease uninstall --purge 2>&1; }
if answer=$(purge); then fail "podlease was removed under its pods"; fi
[[ $answer == *"calls podlease: /var/lib/cni/results/pods-"* ]] || fail "$answer"
saw "purge was refused, on the evidence of containerd's saved configs"

delete_pods old-{1,2}
purge >/dev/null
[[ ! -e $state/opt/cni/bin/podlease ]] || fail "podlease is still installed"
create_pods new
await_addresses 1
saw "it succeeded once those pods had gone, and host-local serves the next"
