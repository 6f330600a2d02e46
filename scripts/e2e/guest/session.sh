# shellcheck shell=bash
# Readies the guest as systemd would, runs the scenarios and turns it off. Sourced from the
# repository's root, by pid 1.

set -euo pipefail
trap 'busybox poweroff -f' EXIT
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root

mount_devices() {
  mkdir /dev/{pts,shm}
  mount -t devpts devpts /dev/pts
  mount -t tmpfs shm /dev/shm
  ln -s /proc/self/fd /dev/fd
  ln -s fd/0 /dev/stdin
  ln -s fd/1 /dev/stdout
  ln -s fd/2 /dev/stderr
}

mount_modules() {
  mkdir -p /lib/modules
  mount --bind "${kernel:?}/lib/modules" /lib/modules
}

# The test runs in a leaf, as in a login session.
enter_cgroup() {
  mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
  echo +cpu +cpuset +io +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
  mkdir /sys/fs/cgroup/session
  echo $$ >/sys/fs/cgroup/session/cgroup.procs
}

# The programs and images are the machine's, and the logs go back to it.
move_to_scratch_disk() {
  local entry
  for entry in "$E2E_DIR"/*; do
    [[ $entry == */cluster || $entry == */logs ]] || ln -s "$entry" /podlease-e2e
  done
  echo "The guest's /podlease-e2e/logs is $E2E_DIR/logs."
  E2E_DIR=/podlease-e2e
  mkdir "$E2E_DIR/logs"
  mount -t 9p -o trans=virtio,msize=512000 logs "$E2E_DIR/logs"
}

mount_devices
mount_modules
enter_cgroup
move_to_scratch_disk
ulimit -n 524288
# Some scenarios backdate leases, which count as no older than the boot. So the boot is backdated too.
unshare --time --boottime 7200 --fork scripts/e2e/run.sh "${scenarios[@]:?}"
echo "guest: passed"
