# shellcheck shell=bash
# Prometheus has data for every query of the dashboard, and misses an agent that is gone.

# shellcheck source=scripts/e2e/monitoring.sh
. scripts/e2e/monitoring.sh

firing() { prometheus_api alerts | jq -r '[.alerts[] | select(.state == "firing").labels.alertname] | join(" ")'; }

boot_with_host_local 10.244.0.0/28
create_monitoring_crds
chart install --set mode=swap --set monitoring.enabled=true
start_prometheus
create_pods pod-{1,2}
await_addresses 2
await 120 "a scrape" prints 2 query_value 'sum(podlease_leases{node="node1", state="live"})'

mapfile -t queries < <(kubectl get configmaps -A -l grafana_dashboard -o json |
  jq -r '.items[].data[] | fromjson | .. | .expr? // empty | gsub("\n"; " ")')
((${#queries[@]} > 0)) || fail "the dashboard has no query"
for expression in "${queries[@]}"; do await 60 "data for $expression" query "$expression"; done
saw "all ${#queries[@]} queries of the dashboard return data"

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
