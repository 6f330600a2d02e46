# shellcheck shell=bash
# What `kubectl podlease status` costs with 5,000 Nodes and their reports in a real API server.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh

install_kubectl_plugin
nodes=5000
turns=5

boot_with_host_local 10.244.0.0/24
chart install
await_condition 120 False AddressesAvailable
await 120 "a healthy node's report" prints 0 report .problems
node_json >"$cluster/node.json"
kubectl get nodereport "$NODE" -o json >"$cluster/report.json"
# They would send pods to the copies, and mark them as down.
node stop kube-controller-manager
node stop kube-scheduler

# copies FILE FILTER: a quarter of them on each of four connections.
copies() {
  local part jobs=()
  for part in 0 1 2 3; do
    jq -c --argjson part "$part" --argjson last "$nodes" "range(2 + \$part; \$last + 1; 4) as \$n
      | .metadata = {name: \"node\\(\$n)\", labels: .metadata.labels, annotations: .metadata.annotations} | $2" "$1" |
      kubectl create --validate=false -f - >/dev/null &
    jobs+=($!)
  done
  for part in "${jobs[@]}"; do wait "$part"; done
}

# A working node lists the 50 images that the kubelet reports at most.
copies "$cluster/node.json" '.status.images = [range(50) | {sizeBytes: 123456789,
  names: ["registry.example/team/app\(.)@sha256:\("0" * 64)", "registry.example/team/app\(.):v1.2.3"]}]'
copies "$cluster/report.json" '.status.time = (now | todate)'

# measure COMMAND...: prints the milliseconds, and the peak in kB of that process without its children.
measure() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  on_node bash -c 'began=${EPOCHREALTIME/./}; "${@:2}" >"$1" & pid=$!
    while line=$(grep VmHWM "/proc/$pid/status" 2>/dev/null); do read -r _ peak _ <<<"$line"; sleep 0.05; done
    wait "$pid" && echo "$(((${EPOCHREALTIME/./} - began) / 1000)) $peak"' - "$cluster/output" "$@"
}

for ((turn = 0; turn < turns; turn++)); do
  measure kubectl get nodes >>"$cluster/get"
  measure kubectl-podlease status >>"$cluster/status"
  expect_match "the summary" "$(tail -n 2 "$cluster/output" | xargs -0)" "to give: $nodes of $nodes\\."
done

median() { cut -d ' ' -f "$2" "$cluster/$1" | sort -n | sed -n "$((turns / 2 + 1))p"; }
saw "kubectl get nodes took $(median get 1) ms and $(median get 2) kB"
saw "kubectl podlease status took $(median status 1) ms and $(median status 2) kB"
(($(median status 1) <= 3 * $(median get 1))) || fail "that is more than three times as long"
(($(median status 2) * 1024 < 50000000)) || fail "that is more than 50 MB"
