# shellcheck shell=bash
# With the on-call role alone: why a pod is stuck, which nodes leak and how much, and who had an
# address. The nodes run the real host-local, and podlease only observes from a namespace of its own.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/asking.sh
. scripts/e2e/asking.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh

asking_as=(--as ann --as-group sre)

logged() { kubectl -n podlease logs -l app.kubernetes.io/part-of=podlease -c agent --tail=-1 | grep -E -- "$1"; }

boot_with_host_local 10.244.0.0/29
at node2 boot_with_host_local 10.244.1.0/29
create_pods web-0 early report-{1..3}
await_addresses 5
leak_pods report-{1..3}
age_leases

kubectl create namespace podlease >/dev/null
kubectl label namespace podlease pod-security.kubernetes.io/enforce=privileged >/dev/null
on_node helm install podlease conf/helm/podlease -n podlease --set 'onCall.groups={sre}' >/dev/null
await 180 "node1's leaks to be counted" prints 3 report .leaked
at node2 await 120 "node2's report" prints 0 report .leaked

address=$(address_of early)
moment=$(TZ=IST-5:30 date +%T)
await 60 "the pod's name in the log" logged '"seen".*"early"'
sleep 2
delete_pods early
await 60 "the end of its lease in the log" logged '"gone"'
create_pods late
await 120 "the address to be reused" prints "$address" address_of late
create_pods stuck
await_refusal stuck "no IP addresses available"
await_condition 120 True PoolExhausted
await 120 "a report of the full pool" prints 0 report .free

ask 1 why stuck
says '^Pod default/stuck has no address, because node1 has none to give' '^Next: +host-local keeps' '^Report: +[0-9]+[sm] old'

ask 1 status
says '^node1 +pods .* 5 +5 +0 +3 +3 +0 ' '^node2 +pods .* 5 +0 +0 +0 +0 +5 ' 'to give: 1 of 2\. Leaked addresses: 3 on 1 node'
ask 0 list --node node1
says 'default/report-3 .*leaked' 'leave out 2 live leases'
ask 1 doctor
says '^node1 +problem +leaked-leases'
saw "$(kubectl get nodereports "${asking_as[@]}")"

ask 0 history "$address" --at "$moment"
says "^node1 .* default/early "
[[ $answer != *default/late* ]] || fail "a later holder is shown"
ask 0 history "$address"
says " default/early " " default/late "
ask 0 audit
says 'may not exec'

ask 2 gc --node node1
says Forbidden
rights=$(kubectl auth can-i --list -n podlease "${asking_as[@]}" | grep -v '^selfsubject')
expect "rights to change or run anything" "$(grep -E 'create|update|patch|delete|\*\]|/(exec|attach|proxy|portforward)|secrets' <<<"$rights" |
  grep -v '^ ' || true)" ""
expect "the right to other logs" "$(kubectl auth can-i get pods --subresource=log -n kube-system "${asking_as[@]}" || true)" no

# Someone who may exec sees what `gc` would free, with no list of their own.
asking_as=()
ask 0 gc --node node1 --dry-run
says '^Would free 3 addresses'

kubectl delete node node2 >/dev/null
await 120 "node2's report to go with its Node" prints nodereport.podlease.io/node1 kubectl get nodereports -o name
