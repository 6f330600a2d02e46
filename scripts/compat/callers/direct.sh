# shellcheck shell=bash
# A caller that runs the main plugin itself, with the arguments that Kubernetes' runtimes give.

: "${conf_dir:?}"

netns_of() { echo "/var/run/netns/$1"; }
id_of() { echo "$1" | sha256sum | cut -c -64; }

# Runs a plugin. A caller in a container replaces this.
launch() { "$@"; }

# cni VERB POD PLUGIN <CONFIG
cni() {
  local id
  id=$(id_of "$2")
  launch env CNI_COMMAND="$1" CNI_CONTAINERID="$id" CNI_NETNS="$(netns_of "$2")" \
    CNI_IFNAME="${interface:-eth0}" CNI_PATH="${bin_dir:?}" \
    CNI_ARGS="IgnoreUnknown=1;K8S_POD_NAMESPACE=default;K8S_POD_NAME=$2;K8S_POD_INFRA_CONTAINER_ID=$id" \
    "$bin_dir/$3"
}

# cni_network VERB PLUGIN <CONFIG: STATUS and GC concern no pod.
cni_network() { launch env CNI_COMMAND="$1" CNI_PATH="$bin_dir" "$bin_dir/$2"; }

# call VERB POD: for the pod network.
call() { cni "$1" "$2" bridge <"$conf_dir/10-pods.conf"; }

start() {
  ip netns add "$1" && call ADD "$1" && return
  # A runtime owes a DEL even after a failed ADD.
  stop "$1"
  return 1
}

stop() { call DEL "$1" && ip netns delete "$1"; }
lose() { destroy_namespace "$(netns_of "$1")"; }
