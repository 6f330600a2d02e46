# shellcheck shell=bash
# The checks that every caller is put through. They also run in the VM, which has bash and busybox.
#
# A row gives its caller as four functions, each of a pod's name:
#   start     starts the pod, or prints the caller's error and fails
#   stop      stops it, with its DEL
#   lose      ends it and its network namespace with no DEL
#   netns_of  prints a path to its network namespace

# Five addresses, besides the gateway.
subnet=10.61.0.0/29
# A row changes these if its caller does.
bin_dir=/opt/cni/bin
conf_dir=/etc/cni/net.d
leases=/var/lib/cni/networks/pods

saw() { echo "saw: $*"; }

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || fail "$1: got '$2', expected '$3'"; }

# bridge_config VERSION
bridge_config() {
  echo '{"cniVersion": "'"$1"'", "name": "pods", "type": "bridge", "isGateway": true,
    "ipam": {"type": "host-local", "subnet": "'"$subnet"'"}}'
}

# Runs after the swap and the rollback. A row may restart its caller here.
after_install() { :; }

swap() {
  podlease install --as-host-local --bin-dir "$bin_dir"
  after_install
}

roll_back() {
  podlease uninstall --bin-dir "$bin_dir" --conf-dir "$conf_dir"
  after_install
}

# From the pod's own interface, so it does not depend on what any plugin says.
address_of() {
  nsenter --net="$(netns_of "$1")" ip -oneline -4 address show dev eth0 |
    awk '{ sub("/.*", "", $4); print $4; found = 1 } END { exit !found }'
}

leased() { find "$leases" -name '10.*' | sed 's|.*/||' | sort | xargs; }

# Each pod's address and the container that its lease names, to compare later.
leases_of() {
  local pod address
  for pod; do
    address=$(address_of "$pod")
    echo "$pod $address $(head -n 1 "$leases/$address")"
  done
}

# What the caller printed for a pod stays in /run/POD.said.
start_all() {
  local pod
  for pod; do start "$pod" >"/run/$pod.said" || fail "$pod did not start: $(<"/run/$pod.said")"; done
}

# expect_leases POD...: these pods have distinct addresses, and those are all the leases.
expect_leases() {
  local pod addresses
  addresses=$(for pod; do address_of "$pod"; done | sort | xargs)
  expect "the leases of $*" "$(leased)" "$addresses"
}

expect_refused() {
  local said
  if said=$(start "$1" 2>&1); then fail "$1 started, though every address is taken"; fi
  [[ $said == *"no IP addresses available in range set"* ]] || fail "$1 failed otherwise: $said"
}

expect_full() { expect "the leases" "$(leased)" "$(echo 10.61.0.{2..6})"; }

# served_by POD PROGRAM: for the pod that started last. Only podlease's ADD leaves a note.
served_by() {
  local address server=host-local
  address=$(address_of "$1")
  [[ ! -s ${leases%/*}/.podlease/${leases##*/}/v1/records/$address ]] || server=podlease
  expect "the program that served $1" "$server" "$2"
}

swap_and_rollback() {
  local original
  original=$(cksum <"$bin_dir/host-local")
  start_all before
  served_by before host-local
  swap
  start_all during
  expect_leases before during
  served_by during podlease
  stop before
  expect_leases during
  saw "podlease freed a lease that host-local wrote"

  roll_back
  expect "host-local's checksum" "$(cksum <"$bin_dir/host-local")" "$original"
  start_all after
  expect_leases during after
  served_by after host-local
  stop during
  expect_leases after
  saw "host-local freed a lease that podlease wrote"
}

# Runs between a leak and the next ADD. A row may restart its caller here.
after_leak() { :; }

leak_heals() {
  local kept lost
  start_all live{1..4} first
  kept=$(leases_of live{1..4})
  lost=$(address_of first)
  lose first
  after_leak
  expect_refused stuck
  saw "host-local refuses a pod, since $lost has leaked"
  rm "$leases/$lost"

  swap
  start_all second
  lose second
  after_leak
  expect_full
  start_all heir
  expect "the new pod's address" "$(address_of heir)" "$lost"
  saw "podlease gives $lost to the next pod"

  expect_refused extra
  expect_leases live{1..4} heir
  expect "the live pods' leases" "$(leases_of live{1..4})" "$kept"
  saw "it refuses a sixth pod, and the live pods keep their leases"
}

# destroy_namespace PATH: kills its processes and removes its name.
destroy_namespace() {
  local process
  for process in /proc/[0-9]*; do
    if [[ $process/ns/net -ef $1 ]]; then kill -KILL "${process#/proc/}" || true; fi
  done
  umount -l "$1"
  rm "$1"
  settle
}

# The kernel takes a namespace's links down in the background.
settle() { sleep 2; }
