# shellcheck shell=bash
# A caller in a container, whose mount namespace is new after each restart.

# shellcheck source=scripts/compat/callers/direct.sh
. scripts/compat/callers/direct.sh

# As the daemon of Multus is deployed: it shares the node's processes and network, and runs each
# plugin in a chroot to /hostroot, where it is told of the node's mounts.
like_multus() {
  container_root=/run/hostroot
  mkdir -p "$container_root"
  restart_container "" "mount --rbind / $container_root"
}

# With processes of its own, and the node's /run/netns by a bind that is not recursive. After a
# restart it sees the namespaces of running pods as empty files.
half_blind() {
  container_root=/
  mkdir -p /run/netns /var/lib/netns
  restart_container "--pid --mount-proc" "mount --bind /run/netns /var/lib/netns
    mount --make-rprivate /run; umount -l /run; mount -t tmpfs run /run
    mkdir /run/netns; mount --bind /var/lib/netns /run/netns; umount -l /var/lib/netns"
}

# restart_container UNSHARE_FLAGS MOUNT_COMMANDS
restart_container() {
  local ready=/var/lib/container-is-ready
  if [[ -n ${container:-} ]]; then
    kill -KILL "$container"
    wait "$container_parent" || true
    settle
  fi
  rm -f "$ready"
  # shellcheck disable=SC2086
  unshare --mount --propagation slave --fork $1 sh -ec "$2; touch $ready; exec sleep 3600" &
  container_parent=$!
  until [[ -e $ready ]]; do
    kill -0 "$container_parent" || fail "the container did not start"
    sleep 0.2
  done
  container=$(grep -l "^PPid:.$container_parent$" /proc/[0-9]*/status 2>/dev/null | cut -d / -f 3) || true
  [[ -n $container ]] || fail "the container has no process"
}

launch() { ${container:+nsenter --target "$container" --mount --pid chroot "$container_root"} "$@"; }

after_leak() { [[ -z ${container:-} ]] || like_multus; }

# The pods start before the restart, so the caller that judges them is not the one that noted them.
restart_heals() {
  like_multus
  leak_heals
}

sees_a_plain_file() { [[ $(launch stat -f -c %T "/run/netns/$1") == tmpfs ]]; }

# The first container's mount namespace has ended, and an old kernel may give its number to the next.
restart_takes_nothing() {
  swap
  ip netns add anchor
  half_blind
  start_all live{1..5}
  local kept
  kept=$(leases_of live{1..5})
  ! sees_a_plain_file live1 || fail "the first container does not see the pods"
  half_blind
  sees_a_plain_file live1 || fail "the second container sees the pods"
  expect_refused extra
  expect "the live pods' leases" "$(leases_of live{1..5})" "$kept"
  saw "a caller that sees empty files in place of the pods takes none of their addresses"
}
