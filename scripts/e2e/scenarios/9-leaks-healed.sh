# shellcheck shell=bash
# host-local fills a node with leaks in this boot, and `helm install` alone cures it.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh

boot_with_host_local 10.244.0.0/28
create_pods running-{1,2} lost-{1..10}
await_addresses 12
running=$(pods_and_leases ^running-)
leaked=$(pod_addresses | awk '/^lost-/ { print $2 }' | sort)
leak_pods lost-{1..10}
foreign=$(plant_leak /usr/lib/cni "$(bridge_config podman podman0 10.88.0.0/24)")
age_leases
young=$(plant_leak /usr/lib/cni)
expect leases "$(leased_addresses | wc -l)" 13

create_pods stuck-{1..10}
for pod in stuck-{1..10}; do await_refusal "$pod" "no IP addresses available"; done
expect "addresses in use" "$(addresses_in_use | wc -l)" 2
saw "host-local: 2 pods run, 11 leases have leaked, and 10 pods are stuck"

began=$SECONDS
chart install --set mode=swap
await 300 "the stuck pods to start" addresses_agree 12 reported_addresses
saw "all 10 were running $((SECONDS - began))s after helm install began"
expect "the running pods" "$(pods_and_leases ^running-)" "$running"
expect leases "$(leased_addresses)" "$(sort <(addresses_in_use) <(echo "$young"))"
[[ -e $lease_dir/../podman/$foreign ]] || fail "the lease of another runtime was freed"
saw "the 2 kept their leases; a leak within the grace stays, and so does one of podman's"

reclaimed() { agent_history reclaim | jq -r '.addresses[]' | sort; }
await 60 "the history on stdout" prints "$leaked" reclaimed
expect "the history's node and network" \
  "$(agent_history reclaim | jq -r '.node + " " + .network' | sort -u)" "node1 pods"
leased_pods() { agent_history lease | jq -r .pod.name | sort -uV | xargs; }
await 60 "the plugin's history on stdout" prints "$(echo stuck-{1..10})" leased_pods
saw "the agent's stdout has the 10 reclaims and the 10 new leases"

await 120 "an event" node_events LeasesReclaimed
expect_match "the event" "$(node_events LeasesReclaimed)" '^Reclaimed 10 leases: .*unlisted'
await 30 "the counter" prints 10 metric podlease_reclaims_total 'network="pods"' 'cause="unlisted"'
expect podlease_installed_as_host_local "$(metric podlease_installed_as_host_local)" 1
saw "the Node's event says: $(node_events LeasesReclaimed)"
