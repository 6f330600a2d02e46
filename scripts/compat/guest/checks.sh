# shellcheck shell=bash
# Runs $check in the VM. Each boot begins with the real host-local in its place.
set -euo pipefail
shopt -s inherit_errexit
: "${check:?}" "${boot:?}"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# shellcheck source=scripts/compat/stories.sh
. scripts/compat/stories.sh
# shellcheck source=scripts/compat/callers/container.sh
. scripts/compat/callers/container.sh

restart_machine() {
  umount /var/lib
  echo "guest: reboot"
  reboot -f
}

cut_the_power() {
  echo "guest: cut the power"
  sleep 3600
}

# The names are new in each boot, as a runtime's ids are.
pool_fills_again() {
  local pods=("boot$boot"-{1..5}) kept
  start_all "${pods[@]}"
  expect_leases "${pods[@]}"
  kept=$(leases_of "${pods[@]}")
  expect_refused extra
  expect "the live pods' leases" "$(leases_of "${pods[@]}")" "$kept"
  saw "podlease starts five pods, and refuses a sixth"
}

host_local_is_stuck() {
  expect_full
  expect_refused stuck
  saw "host-local refuses a pod, though none is running"
  # If its first ADD fails, `bridge` 1.1 leaves a device with no MAC address, and then fails on that.
  ip link delete cni0
}

reboot_heals() {
  if ((boot == 1)); then
    start_all old{1,2}
    swap
    start_all new{1..3}
    restart_machine
  fi
  host_local_is_stuck
  swap
  pool_fills_again
}

# churn POD: ADD and DEL, until the power goes.
churn() {
  local round
  for ((round = 0; ; round++)); do
    cni ADD "$1" host-local <"$conf_dir/10-pods.conf" >/dev/null
    cni DEL "$1" host-local <"$conf_dir/10-pods.conf"
    ((round < 5)) || : >"/run/$1.busy"
  done
}

power_cut_heals() {
  case $boot in
    1)
      # Contents then reach the disk only at a sync, however slow the VM is.
      echo 0 >/proc/sys/vm/dirty_writeback_centisecs
      swap
      start_all synced{1..3}
      sync
      start_all unsynced{1,2}
      sleep 3
      cut_the_power
      ;;
    2)
      expect "the lease files that the cut left empty" "$(find "$leases" -name '10.*' -size 0 | wc -l)" 2
      host_local_is_stuck
      swap
      pool_fills_again
      for pod in boot2-{1,2}; do
        call DEL "$pod"
        churn "$pod" &
      done
      until [[ -e /run/boot2-1.busy && -e /run/boot2-2.busy ]]; do
        sleep 1
        expect "the callers that are at work" "$(jobs -r | wc -l)" 2
      done
      cut_the_power
      ;;
    3)
      swap
      pool_fills_again
      ;;
  esac
}

bridge_config 1.0.0 >"$conf_dir/10-pods.conf"
"$check"
echo "guest: passed"
