- alert: PodleaseClusterPoolNearlyFull
  # A range of one address is meant to be full. With `max`, the wait goes on if the controller moves.
  expr: |
    max by (network_name, range) (podlease_cluster_pool_used_addresses) * 10
      >= max by (network_name, range) (podlease_cluster_pool_capacity_addresses > 1) * 9
  for: 15m
  labels:
    severity: warning
  annotations:
    summary: "The cluster-wide range {{ $labels.range }} has a tenth of its addresses left, or less"
    description: "`kubectl get addressclaims` lists the holders."
    runbook_url: "docs/troubleshooting.md#podleaseclusterpoolnearlyfull"

- alert: PodleaseControllerMissing
  # The controller serves no metric while it cannot list the claims and the Nodes.
  expr: absent(podlease_claims_of_absent_nodes)
  for: 10m
  labels:
    severity: warning
  annotations:
    summary: "podlease's controller is down, or cannot read the claims"
    description: "Pods still get addresses, but a dead node keeps its own, and nothing tells of a full cluster-wide pool."
    runbook_url: "docs/troubleshooting.md#podleasecontrollermissing"
