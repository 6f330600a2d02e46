# shellcheck shell=bash
# A Prometheus on node1, set up from the chart's objects as the operator would do it.
# Sourced from the repository's root.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh

create_monitoring_crds() {
  jq -n -f scripts/e2e/monitoring/crds.jq | kubectl create -f - >/dev/null
  kubectl wait --for=condition=Established --timeout=120s crd --all >/dev/null
}

start_prometheus() {
  kubectl get podmonitors -A -o json | jq --arg kubeconfig "$cluster/kubeconfig" \
    -f scripts/e2e/monitoring/config.jq >"$cluster/node1/prometheus.json"
  # An alert waits seconds here, and not minutes.
  kubectl get prometheusrules -A -o json | jq '{groups: [.items[].spec.groups[]
    | del(.interval) | (.rules[] | select(.for).for) = "10s"]}' >"$cluster/node1/rules.json"
  at node1 node start prometheus
}

# prometheus_api PATH [PARAMETER=VALUE]
prometheus_api() {
  at node1 on_node curl --silent --show-error --get ${2:+--data-urlencode "$2"} \
    "http://127.0.0.1:9090/api/v1/$1" | jq -e 'if .error then error(.error) else .data end'
}

# query EXPRESSION: fails if the result is empty.
query() { prometheus_api query "query=$1" | jq -ce '.result[]'; }

query_value() { query "$1" | jq -r '.value[1]'; }

# nodes_alerted NAME: the nodes for which it fires.
nodes_alerted() {
  prometheus_api alerts | jq -r --arg name "$1" '[.alerts[]
    | select(.state == "firing" and .labels.alertname == $name)
    | .labels.node // "no node"] | sort | join(" ")'
}

# await_alert NAME NODES: it fires for just those.
await_alert() { await 180 "$1 to fire for '$2'" prints "$2" nodes_alerted "$1"; }

firing() { prometheus_api alerts | jq -r '[.alerts[] | select(.state == "firing").labels.alertname] | unique | join(" ")'; }

# dashboard_queries true|false: those that need clusterPools, or the others.
dashboard_queries() {
  kubectl get configmaps -A -l grafana_dashboard -o json | jq -r --argjson wanted "$1" '.items[].data[] | fromjson
    | .. | .expr? // empty | gsub("\n"; " ") | select(test("podlease_(claim|cluster_pool)") == $wanted)'
}

# expect_dashboard_data true|false
expect_dashboard_data() {
  local queries expression
  mapfile -t queries < <(dashboard_queries "$1")
  ((${#queries[@]} > 0)) || fail "the dashboard has no such query"
  for expression in "${queries[@]}"; do await 60 "data for $expression" query "$expression"; done
  saw "${#queries[@]} queries of the dashboard return data"
}
