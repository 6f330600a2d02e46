# shellcheck shell=bash
# The same way, with a chart that sees no cluster: `helm template | kubectl apply --server-side --prune`.

# shellcheck source=scripts/e2e/fleet.sh
. scripts/e2e/fleet.sh

render() { helm template podlease conf/helm/podlease --kube-version 1.34.0 "$@"; }

# kubectl prunes after a server-side apply only if the objects are in an ApplySet.
deploy() {
  render "${@/#/--set=}" | at node1 on_node env KUBECTL_APPLYSET=true \
    kubectl apply --server-side --prune --applyset=secret/fleet -n kube-system -f - >/dev/null
  await_rollout
}

generations() {
  kubectl get daemonsets,validatingadmissionpolicies,validatingadmissionpolicybindings -A -o json |
    jq -c '.items[].metadata | [.name, .generation]'
}

tour
before=$(generations)
deploy mode=swap
expect "the objects' generations" "$(generations)" "$before"
on_each await_condition 60 False AddressesAvailable
saw "the same values again changed nothing, and the hooks, which kubectl runs at once, left the conditions"

deploy mode=observe
expect_reverted

deploy mode=remove
expect_removed
render --set mode=remove | kubectl delete --ignore-not-found -l '!podlease.io/keep' -f - >/dev/null
await_nothing_left
kubectl get crd addressclaims.podlease.io >/dev/null
saw "kubectl delete left no object but the definition of the claims"
