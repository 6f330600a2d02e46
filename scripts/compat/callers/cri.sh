# shellcheck shell=bash
# containerd as the caller. Pods are started through its CRI, as the kubelet starts them.

: "${conf_dir:?}" "${bin_dir:?}"
socket=/run/containerd/containerd.sock

# cri METHOD REQUEST
cri() {
  "$COMPAT_DIR/peers/grpcurl/bin/grpcurl" -plaintext -emit-defaults -import-path scripts/compat/callers \
    -proto cri.proto -d "$2" "unix://$socket" "runtime.v1.RuntimeService/$1"
}

start_containerd() {
  containerd_config "${idle_image:?}" "$bin_dir" "$conf_dir" >/run/containerd.toml
  containerd --config /run/containerd.toml &>/var/log/containerd.log &
  await 120 containerd cri Status '{}'
  ctr -n k8s.io images import "${idle_archive:?}"
}

loaded_config() { cri Status '{"verbose": true}' | jq -r .info.cniconfig; }
uses_network() { loaded_config | jq -e --arg name "$1" 'any(.Networks[]; .Config.Name == $name)'; }

# The condition from which the kubelet takes the node's readiness.
network_ready() { cri Status '{}' | jq -c '.status.conditions[] | select(.type == "NetworkReady")'; }

start() {
  cri RunPodSandbox "$(jq -n --arg name "$1" '{config: {metadata: {$name, uid: $name, namespace: "default"},
    linux: {cgroup_parent: "/pods"}}}')" >"/run/$1.pod"
}

stop() {
  cri StopPodSandbox "$(<"/run/$1.pod")"
  cri RemovePodSandbox "$(<"/run/$1.pod")"
}

netns_of() {
  cri PodSandboxStatus "$(jq '.verbose = true' "/run/$1.pod")" |
    jq -er '.info.info | fromjson | .runtimeSpec.linux.namespaces[] | select(.type == "network").path'
}

# While another network's config comes first, containerd sends the DEL there and forgets the pod.
lose() {
  local other=$conf_dir/00-other.conflist
  echo '{"cniVersion": "1.0.0", "name": "other", "plugins": [{"type": "portmap"}]}' >"$other"
  await 60 "containerd to load the other config" uses_network other
  stop "$1"
  rm "$other"
  await 60 "containerd to load the pods' config" uses_network pods
  settle
}
