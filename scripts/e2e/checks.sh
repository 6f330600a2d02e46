# shellcheck shell=bash
# What scenarios check. Addresses are read from three sources that must agree: the API, the pods'
# network namespaces and the lease directory. Sourced from the repository's root.

# shellcheck source=scripts/e2e/cluster.sh
. scripts/e2e/cluster.sh

# "POD ADDRESS" for each address of each of the node's running pods that has a network of its own.
pod_addresses() {
  kubectl get pods --field-selector "spec.nodeName=$NODE" -o json | jq -r '.items[]
    | select(.status.phase == "Running" and (.spec.hostNetwork | not))
    | .metadata.name + " " + .status.podIPs[]?.ip' | sort
}

address_of() { pod_addresses | awk -v pod="$1" '$1 == pod { print $2 }'; }

# pods_and_leases PATTERN: those pods, their addresses and their sandboxes, to compare later.
pods_and_leases() {
  local pod address
  pod_addresses | grep -- "$1" | while read -r pod address; do
    echo "$pod $address $(head -c 64 "$lease_dir/$address")"
  done
}

reported_addresses() { pod_addresses | cut -d ' ' -f 2 | sort; }

addresses_in_use() {
  on_node ip -all netns exec ip -oneline address show scope global 2>/dev/null |
    awk '$2 == "eth0" { sub("/.*", "", $4); print $4 }' | sort
}

leased_addresses() {
  [[ ! -d $lease_dir ]] || find "$lease_dir" -type f ! -name 'l*' -printf '%f\n' | sort
}

# addresses_agree COUNT SOURCE...: each source gives the same COUNT distinct addresses.
addresses_agree() {
  local in_use source
  in_use=$(addresses_in_use)
  echo "in use: $(xargs <<<"$in_use")"
  [[ $(grep -c . <<<"$in_use") == "$1" && -z $(uniq -d <<<"$in_use") ]] || return 1
  for source in "${@:2}"; do
    echo "$source: $("$source" | xargs)"
    [[ $("$source") == "$in_use" ]] || return 1
  done
}

# await_addresses COUNT: no duplicate, no address without a lease, and no lease without an address.
await_addresses() {
  await 300 "$1 distinct addresses, each reported and leased" \
    addresses_agree "$1" reported_addresses leased_addresses
}

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || fail "$1: got '$2', expected '$3'"; }

# expect_match WHAT ACTUAL PATTERN
expect_match() { [[ $2 =~ $3 ]] || fail "$1: got '$2', expected a match of '$3'"; }

# prints TEXT COMMAND...: for `await`, which shows what was printed instead.
prints() {
  local actual
  actual=$("${@:2}") || return
  echo "$actual"
  [[ $actual == "$1" ]]
}

# expect_within ADDRESS CIDR: for an IPv4 /24 or an IPv6 /64, as the controller assigns them.
expect_within() {
  local network=${2%/*}
  [[ -n $network && $1 == "${network%0}"* ]] || fail "$1 is not in $2"
}

# refusal POD TEXT: prints the event in which the pod is refused an address with that text.
refusal() {
  kubectl get events --field-selector "involvedObject.name=$1,reason=FailedCreatePodSandBox" \
    -o 'jsonpath={range .items[*]}{.message}{"\n"}{end}' | grep -F -- "$2" | tail -n 1
}

await_refusal() { await 180 "pod $1 to be refused with '$2'" refusal "$1" "$2"; }

# expect_ping POD ADDRESS
expect_ping() { await 30 "$1 to reach $2" kubectl exec "$1" -- ping -c 1 -W 2 "$2"; }
