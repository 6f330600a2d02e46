# shellcheck shell=bash
# Prometheus has data for every query of the dashboard that needs no claims, and misses an agent that is gone.

# shellcheck source=scripts/e2e/monitoring.sh
. scripts/e2e/monitoring.sh

boot_with_host_local 10.244.0.0/28
create_monitoring_crds
chart install --set mode=swap --set monitoring.enabled=true
start_prometheus
create_pods pod-{1,2}
await_addresses 2
await 120 "a scrape" prints 2 query_value 'sum(podlease_leases{node="node1", state="live"})'

expect_dashboard_data false

sleep 20
expect "the health of the rules" "$(prometheus_api rules | jq -r '[.groups[].rules[].health] | unique[]')" ok
await 60 "no alert" prints "" firing
saw "every rule evaluates, and none fires on a healthy node"

# A stopped process is still a target, but gives no answer.
agent=$(on_node runc --root /run/containerd/runc/k8s.io state "$(agent_id | cut -d / -f 3)" | jq -er .pid)
on_node bash -c "kill -STOP $agent"
await_alert PodleaseAgentMissing node1
on_node bash -c "kill -CONT $agent"
await_alert PodleaseAgentMissing ""
saw "PodleaseAgentMissing named node1 while its agent hung"

chart upgrade --reuse-values --set-string nodeSelector.canary=yes
await 120 "the target to go" query 'absent(up)'
await_alert PodleaseAgentMissing "no node"
saw "it fires too when no agent is left to scrape"
