# shellcheck shell=bash
# The manual's commands for a cluster, taken from its pages, do what the pages say.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh
# shellcheck source=scripts/e2e/released.sh
. scripts/e2e/released.sh

bin=$state/opt/cni/bin
install_kubectl_plugin

# Where the commands are typed: a checkout that also has the packaged image.
desk=$cluster/desk
set_desk() {
  local version
  version=$(sed -n 's/^appVersion: *//p' conf/helm/podlease/Chart.yaml | tr -d '"')
  mkdir "$desk"
  ln -s "$PWD/conf" "$desk"
  ln -s "$E2E_DIR/images/podlease.tar" "$desk/podlease-$version-linux-amd64.image.tar"
}

# block NAME: its mark, its opening fence and its lines.
# docs/maintainers/testing.md describes the marks.
block() {
  awk -v mark="^<!-- cluster: $1(, exit [0-9]+)? -->$" \
    'found && $0 == "```" { exit } $0 ~ mark { found = 1 } found' README.md CHANGELOG.md docs/*.md docs/*/*.md
}

# One line of words, in which any age stands for any other.
steady() { tr -s ' \r\n' '   ' | sed -E 's/\b[0-9]+[smhd]\b/AGE/g; s/^ | $//g'; }

differences=0

# shown NAME: types that block into a terminal. A console block has one command, and then its
# output, which a last line of "…" cuts short.
shown() {
  local lines typed expected=0 status=0 printed pattern
  mapfile -t lines < <(block "$1")
  ((${#lines[@]} > 2)) || fail "no page has the block $1"
  [[ ! ${lines[0]} =~ exit\ ([0-9]+) ]] || expected=${BASH_REMATCH[1]}
  typed=$(printf '%s\n' "${lines[@]:2}")
  [[ ${lines[1]} != *console ]] || typed=${lines[2]#'$ '}
  # shellcheck disable=SC2016 # The terminal's shell expands it.
  printed=$(at node1 on_node env -C "$desk" NO_COLOR=1 TYPED="$typed" timeout 600 \
    script -qec 'stty cols 100 rows 24; bash -euo pipefail -c "$TYPED"' /dev/null </dev/null) || status=$?
  [[ $status == "$expected" ]] || fail "$1 exits with $status:"$'\n'"$printed"
  saw "ran $1"
  [[ ${lines[1]} == *console ]] || return 0
  pattern=$(printf '%s\n' "${lines[@]:3}" | steady)
  [[ $(steady <<<"$printed") != "$pattern" ]] || return 0
  [[ $pattern != *… || $(steady <<<"$printed") != "${pattern%…}"* ]] || return 0
  # The rest still runs, so that one run finds every page that is out of date.
  printf '%s\n' "   $1 prints something else than its page shows:" "$printed" >&2
  differences=$((differences + 1))
}

is_swapped() { cmp "$bin/host-local" <(binary_in podlease); }

boot_with_host_local 10.244.0.0/29
set_desk
create_pods web-0 db-0 report-{1..3}
await_addresses 5
running=$(pods_and_leases '^\(web\|db\)-0')
leak_pods report-{1..3}
age_leases
create_pods web-1
await_refusal web-1 "no IP addresses available"

# Trying it, and being on call.
shown image
shown install
await_rollout
await_condition 120 True PoolExhausted
shown conditions
await 120 "the leaks to be counted" prints 3 report .leaked
shown reports
shown leaks
shown who-had
shown status-with-leaks
shown why
shown doctor
shown agent-log
shown on-call
shown agents
shown pod-cidrs
cmp "$bin/host-local" /usr/lib/cni/host-local

# Switching.
shown heal
await_addresses 3
cmp "$bin/host-local" /usr/lib/cni/host-local
await 120 "an event" node_events LeasesReclaimed
shown reclaimed
shown canary
is_swapped
shown swap
expect DaemonSets "$(kubectl -n kube-system get daemonsets -o name)" daemonset.apps/podlease-host-local
await 120 "the canary's pod to go" prints 1 system_pods

# A secondary network. The API server only stores the definition, and a script does Multus's job.
jq -n '{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition",
  metadata: {name: "network-attachment-definitions.k8s.cni.cncf.io"},
  spec: {group: "k8s.cni.cncf.io", scope: "Namespaced",
    names: {kind: "NetworkAttachmentDefinition", plural: "network-attachment-definitions"},
    versions: [{name: "v1", served: true, storage: true,
      schema: {openAPIV3Schema: {type: "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}' |
  kubectl create -f - >/dev/null
shown cluster-pools
shown attachment-definition
install scripts/e2e/secondary /usr/lib/cni/macvlan "$bin"
node plug eth1
storage=$(kubectl get network-attachment-definitions storage -o 'jsonpath={.spec.config}')
bridge_config pods cni0 10.244.0.0/29 |
  jq --argjson delegate "$storage" '.plugins += [{type: "secondary", $delegate}]' \
    >"$state/etc/cni/net.d/10-pods.conflist"
# containerd reloads its configs in the background.
sleep 3
create_pods db-1
await_addresses 4
expect_match "the secondary address" "$(on_node ip -all netns exec ip -brief address)" 'net1.* 10\.62\.0\.16/24'
shown claims
expect "the claims" "$(kubectl get addressclaims -o name)" addressclaim.podlease.io/10.62.0.16
shown audit
shown dump
"$bin/podlease" audit "$desk/cluster.json" >/dev/null

# Going back, and leaving. The secondary network would need podlease.
delete_pods db-1
bridge_config pods cni0 10.244.0.0/29 >"$state/etc/cni/net.d/10-pods.conflist"
shown roll-back
cmp "$bin/host-local" /usr/lib/cni/host-local
shown emergency
await_condition 120 False AddressesAvailable
shown remove
[[ ! -e $bin/podlease ]] || fail "podlease is still installed"
shown uninstall
await_no_trace
await_nothing_left

# What an agent that was killed leaves behind.
kubectl taint node node1 "$taint_key:NoSchedule" >/dev/null
kubectl patch node node1 --subresource=status \
  -p "{\"status\": {\"conditions\": [{\"type\": \"$condition_type\", \"status\": \"True\", \"reason\": \"Left\"}]}}" >/dev/null
await_condition 10 True Left
shown clear
await_no_trace

# Upgrading from the last release, and leaving with the manifests.
apply_released swap-host-local
await_rollout
shown upgrade-manifest
kubectl -n default delete role,rolebinding podlease-events >/dev/null
is_swapped
shown take-over
await_rollout
await_condition 120 False AddressesAvailable
shown uninstall
shown restore-manifest
cmp "$bin/host-local" /usr/lib/cni/host-local
expect "the first pods" "$(pods_and_leases '^\(web\|db\)-0')" "$running"

# A new cluster, for which a node with no pods and no config will do.
delete_pods --all
rm "$state/etc/cni/net.d/10-pods.conflist"
on_node ip link delete cni0
shown standalone
await_rollout
create_pods first
await_addresses 1

expect "blocks whose output differs" "$differences" 0
