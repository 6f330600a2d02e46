# shellcheck shell=bash
# Pods churn under an agent with a short grace, while containerd and the API server restart.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh

# The background jobs end when this file goes.
churning=$cluster/churning

churned_pods() { kubectl get pods -o name | sed -n 's|^pod/churn-|churn-|p'; }

churn() {
  local round=0 older
  while [[ -e $churning ]]; do
    round=$((round + 1))
    create_pods "churn-$round"-{a,b,c} || true
    kubectl wait --for=condition=Ready --timeout=20s pod "churn-$round"-{a,b,c} || sleep 2
    mapfile -t older < <(churned_pods | grep -v "^churn-$round-")
    delete_pods --wait=false "${older[@]}" || true
  done
}

# From runc, which answers while containerd is down.
running_sandboxes() {
  on_node runc --root /run/containerd/runc/k8s.io list --format json | jq -r '.[]
    | select(.status == "running" and .annotations["io.kubernetes.cri.container-type"] == "sandbox"
      and .annotations["io.kubernetes.cri.sandbox-namespace"] == "default").id' | sort
}

# A sandbox runs only between its ADD and its DEL. So one that runs before and after the leases are
# read must be among them.
watch_leases() {
  local before owners after
  while [[ -e $churning ]]; do
    sleep 1
    before=$(running_sandboxes) || continue
    owners=$(grep -hoE '^[0-9a-f]{64}' "$lease_dir"/10.* | sort) || true
    after=$(running_sandboxes) || continue
    comm -12 <(echo "$before") <(echo "$after") | tee -a "$cluster/watched" |
      comm -23 - <(echo "$owners") >>"$cluster/unleased"
  done
}

# leak_is_freed OWNER: by its owner, since the address may be leased again at once.
leak_is_freed() { ! grep -rqF -- "$1" "$lease_dir"; }
new_leak() {
  local owner
  owner=$(openssl rand -hex 32)
  sandbox=$owner plant_leak /usr/lib/cni >/dev/null
  echo "$owner"
}
log_lines() { container_output agent stderr | wc -l; }
# logged SINCE_LINE TEXT: prints the first such line.
logged() { container_output agent stderr | tail -n "+$(($1 + 1))" | grep -F -- "$2" | sed -n 1p; }

boot_with_host_local 10.244.0.0/26
create_pods steady-old steady-hidden
await_addresses 2

# As under gVisor, this pod shows no address. Only the runtime's cached result ties it to its lease.
hidden=$(address_of steady-hidden)
namespace=$(on_node ip -all netns exec ip -oneline address show |
  awk -v address="$hidden/26" '$1 == "netns:" { name = $2 } $4 == address { print name }')
on_node ip -n "$namespace" address flush dev eth0 scope global

chart install --set mode=swap --set agent.grace=3s
create_pods steady-new
kubectl wait --for=condition=Ready --timeout=180s pod steady-new >/dev/null
expect "the hidden pod's verdict" "$(on_node /opt/cni/bin/podlease list --json |
  jq -r --arg address "$hidden" '.[] | select(.address == $address).state')" live
steady=$(pods_and_leases ^steady-)
agent=$(agent_id)

touch "$churning"
trap 'rm -f "$churning"' EXIT
churn &>"$state/var/log/churn.log" &
watch_leases &>"$state/var/log/watch.log" &

leak=$(new_leak)
await 90 "a leak to be freed" leak_is_freed "$leak"
saw "the agent freed a leak while pods churned"

for signal in KILL TERM; do
  lines=$(log_lines)
  node stop containerd "$signal"
  leak=$(new_leak)
  sleep "$three_looks"
  if leak_is_freed "$leak"; then fail "a lease was freed while containerd was down"; fi
  expect "trust in the runtime's list" "$(metric podlease_runtime_list_trusted)" 0
  node start containerd
  await 120 "the leak to be freed" leak_is_freed "$leak"
  await 60 "a log line about the runtime" logged "$lines" containerd.sock
  saw "containerd got SIG$signal, and a leak stayed until it was back: $(logged "$lines" containerd.sock)"
  sleep 15
done

lines=$(log_lines)
node stop kube-apiserver KILL
leak=$(new_leak)
await 90 "a leak to be freed with no API server" leak_is_freed "$leak"
await 90 "a log line about the API server" logged "$lines" 10.96.0.1
node start kube-apiserver
await 300 "the API server" kubectl get --raw /readyz
saw "a leak was freed while the API server was down: $(logged "$lines" 10.96.0.1)"
sleep "$three_looks"

rm "$churning"
wait
watched=$(sort -u "$cluster/watched" | grep -c .)
((watched >= 15)) || fail "only $watched sandboxes were seen running"
expect "running sandboxes that had no lease" "$(sort -u "$cluster/unleased")" ""
expect "the steady pods" "$(pods_and_leases ^steady-)" "$steady"
expect "the agent's container" "$(agent_id)" "$agent"
saw "none of $watched running sandboxes was ever without its lease, and the agent never restarted"

on_node ip -n "$namespace" address add "$hidden/26" dev eth0
mapfile -t left < <(churned_pods)
delete_pods --ignore-not-found "${left[@]}"
await_addresses 3
await_condition 60 False AddressesAvailable
saw "only the 3 steady pods have leases now; $(agent_history reclaim | wc -l) were reclaimed in all"
