# shellcheck shell=bash
# podman 4 with its CNI back end, as root or as an ordinary user.

export peer=run runs_containers=1
show_swap_and_leak

under() { [[ ${variant:?} == root ]] && echo "podman 4, as root" || echo "podman 4, rootless"; }

get_peers() {
  require_cgroups
  get_plugins_of 1.1
  get_idle_image
  unpack podman bookworm with_libraries podman conmon runc slirp4netns uidmap golang-github-containers-common
  require_version podman podman 4
}

user=61000
home=/var/lib/user

add_user() {
  echo "pods:x:$user:$user::$home:/bin/sh" >>/etc/passwd
  echo "pods:x:$user:" >>/etc/group
  echo pods:200000:65536 | tee /etc/subuid >/etc/subgid
  install -d -o "$user" -g "$user" -m 700 "$home" "/run/user/$user"
  # slirp4netns needs the device, and the node's own has the mode that udev gives it.
  mount -t tmpfs -o mode=755 net /dev/net
  mknod -m 666 /dev/net/tun c 10 200
  mkdir -p /var/lib/cni
}

as_user() (
  [[ $variant == rootless ]] || exec "$@"
  cd "$home" || exit
  exec setpriv --reuid "$user" --regid "$user" --clear-groups \
    env HOME="$home" XDG_RUNTIME_DIR="/run/user/$user" PATH=/usr/sbin:/usr/bin "$@"
)

podman() { as_user /usr/bin/podman "$@"; }

set_up() {
  use_peer podman
  use_plugins 1.1
  mkdir -p /etc/containers
  cp "$COMPAT_DIR/peers/podman/etc/containers/policy.json" /etc/containers
  cat >/etc/containers/containers.conf <<EOF
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
[network]
network_backend = "cni"
cni_plugin_dirs = ["${bin_dir:?}"]
EOF
  if [[ $variant == rootless ]]; then
    add_user
    conf_dir=$home/.config/cni/net.d
    # podman shows this to the plugins as /var/lib/cni.
    export leases=/run/user/$user/libpod/tmp/rootless-netns/var/lib/cni/networks/pods
  fi
  podman load <"${idle_archive:?}"
  podman network create --subnet "${subnet:?}" pods
  grep -F '"type": "host-local"' "$conf_dir/pods.conflist"
}

start() { podman run --detach --pull never --name "$1" --network pods "${idle_image:?}"; }
stop() { podman rm --force --time 0 "$1"; }
netns_of() { echo "/proc/$(podman inspect --format '{{.State.Pid}}' "$1")/ns/net"; }

# The container's monitor dies first, or it would run the DEL.
lose() {
  local monitor process name
  read -r monitor process name < <(
    podman inspect --format '{{.State.ConmonPid}} {{.State.Pid}} {{.NetworkSettings.SandboxKey}}' "$1"
  )
  kill -KILL "$monitor" "$process"
  # A rootless podman's mount is in its own namespace, and goes with the name.
  [[ $variant == rootless ]] || umount -l "$name"
  rm "$name"
  settle
}
