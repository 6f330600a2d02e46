# shellcheck shell=bash
# The node's cgroups, under cgroup v1 or v2. $state/cgroups lists them. No cgroup of the machine's
# own is changed.

: "${state:?}"

cgroup_version() { grep -q '^[1-9]' /proc/self/cgroup && echo 1 || echo 2; }

make_cgroups() { "make_cgroups_v$(cgroup_version)"; }

# They are children of the caller's, so the caller's limits still apply.
make_cgroups_v1() {
  local controller path parent child file
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    parent=/sys/fs/cgroup/${controller:-unified}${path%/}
    child=$parent/podlease-e2e-$$
    mkdir "$child"
    echo "$child" >>"$state/cgroups"
    if [[ $controller == cpuset ]]; then
      for file in cpuset.{cpus,mems}; do cat "$parent/$file" >"$child/$file"; done
    fi
  done </proc/self/cgroup
}

# A cgroup that holds processes can give its children no controller. So the parent is the nearest
# one above the caller that already gives what the kubelet needs.
make_cgroups_v2() {
  local path
  path=$(sed -n 's/^0:://p' /proc/self/cgroup)
  path=${path%/}
  until gives_controllers "/sys/fs/cgroup$path"; do
    [[ -n $path ]] || fail "no cgroup above this one gives its children the controllers cpu, memory and pids." \
      "Run the test under: systemd-run --scope --property Delegate=yes"
    path=${path%/*}
  done
  mkdir "/sys/fs/cgroup$path/podlease-e2e-$$"
  echo "/sys/fs/cgroup$path/podlease-e2e-$$" >>"$state/cgroups"
}

gives_controllers() {
  local controller
  for controller in cpu memory pids; do grep -qw "$controller" "$1/cgroup.subtree_control" || return; done
}

# Under v2 the node's processes move to a leaf once its cgroup namespace exists, as an init system
# moves them. Only then can the pods' cgroups have controllers.
delegate_cgroups() {
  [[ $(cgroup_version) == 2 ]] || return 0
  local cgroup
  cgroup=$(<"$state/cgroups")
  mkdir "$cgroup/services"
  await 30 "the node's processes to leave $cgroup" hand_down "$cgroup"
}

# hand_down CGROUP: fails if a process was born there meanwhile.
hand_down() {
  local pid
  while read -r pid; do echo "$pid" >"$1/services/cgroup.procs"; done <<<"$(<"$1/cgroup.procs")"
  sed 's/[^ ]\+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"
}

join_cgroups() {
  local cgroup
  while read -r cgroup; do
    [[ ! -d $cgroup/services ]] || cgroup+=/services
    echo "$BASHPID" >"$cgroup/cgroup.procs"
  done <"$state/cgroups"
}

remove_cgroups() {
  [[ -e $state/cgroups ]] || return 0
  local cgroup
  while read -r cgroup; do
    [[ ! -d $cgroup ]] || await 120 "the removal of $cgroup" find "$cgroup" -depth -type d -delete
  done <"$state/cgroups"
  rm "$state/cgroups"
}

# In the node's cgroup namespace, where these mounts show only its own cgroups.
mount_cgroups() {
  local controller dir
  if [[ $(cgroup_version) == 2 ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    return
  fi
  mount -t tmpfs cgroup /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    dir=${controller#name=}
    dir=/sys/fs/cgroup/${dir:-unified}
    mkdir "$dir"
    case $controller in
      '') mount -t cgroup2 cgroup2 "$dir" ;;
      name=*) mount -t cgroup -o "none,$controller" cgroup "$dir" ;;
      *) mount -t cgroup -o "$controller" cgroup "$dir" ;;
    esac
  done <<<"$(</proc/self/cgroup)"
}
