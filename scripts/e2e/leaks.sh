# shellcheck shell=bash
# Leases that no DEL will ever free. Sourced from the repository's root.

: "${state:?}" "${lease_dir:?}"

# leak_pods NAME...: deletes running pods while another network's config shadows theirs, as when a
# second network plugin is tried. containerd sends each DEL to that network, and forgets the pod.
leak_pods() {
  local shadow=$state/etc/cni/net.d/00-other.conflist pod sandboxes=()
  for pod; do sandboxes+=("$(head -c 64 "$lease_dir/$(address_of "$pod")")"); done
  jq -n '{cniVersion: "1.0.0", name: "other", plugins: [{type: "portmap"}]}' >"$shadow"
  # containerd reloads its configs in the background.
  sleep 3
  delete_pods "$@"
  await 300 "containerd to forget the sandboxes" runtime_lacks "${sandboxes[@]}"
  rm "$shadow"
}

runtime_lacks() {
  local known
  known=$(on_node ctr -n k8s.io containers list --quiet) || return
  ! grep -Fx -f <(printf '%s\n' "$@") <<<"$known"
}

# plant_leak PLUGIN_DIRECTORY [CONFIG]: what is left if a runtime dies between an ADD and its own
# record of the sandbox. Prints the address. /usr/lib/cni has the real host-local.
# The sandbox's id is $sandbox, or a random one.
plant_leak() {
  local config=${2:-$(<"$state/etc/cni/net.d/10-pods.conflist")} id args
  id=${sandbox:-$(openssl rand -hex 32)}
  args="IgnoreUnknown=1;K8S_POD_NAMESPACE=default;K8S_POD_NAME=lost;K8S_POD_INFRA_CONTAINER_ID=$id"
  on_node ip netns add "cni-$id"
  jq '.plugins[0] + {cniVersion, name}' <<<"$config" |
    on_node env CNI_COMMAND=ADD CNI_CONTAINERID="$id" CNI_NETNS="/var/run/netns/cni-$id" \
      CNI_IFNAME=eth0 CNI_ARGS="$args" CNI_PATH="$1" "$1/bridge" |
    jq -er '.ips[0].address | sub("/.*"; "")'
  on_node ip netns delete "cni-$id"
}

# In place of waiting out the default grace.
age_leases() { touch -d '1 hour ago' "$state"/var/lib/cni/networks/*/10.*; }
