#!/usr/bin/env bash
# A Kubernetes node in private namespaces with no route out. $NODE is node1, the default, which has
# the control plane, or node2.
#   node.sh up               start containerd and the control plane; the disk is kept, if there is one
#   node.sh start NAME       start kubelet, kube-proxy or prometheus, or a service that was stopped
#   node.sh stop NAME [SIGNAL]
#   node.sh plug INTERFACE   join the layer-2 segment of all interfaces of that name; `up` plugs eth0
#   node.sh exec COMMAND...  run a command on the node, with kubectl, helm and ctr on PATH
#   node.sh crash            a power cut: /run and every network namespace vanish
#   node.sh save-logs DIR    of every node
#   node.sh down             crash every node, and delete the cluster
# The first `up` reads CLUSTER_CIDR [10.244.0.0/16] and NODE_MASK [24, for IPv4]. A node's first
# `up` reads E2E_CURRENT_NODES.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/e2e/common.sh
. scripts/e2e/common.sh
# shellcheck source=scripts/e2e/node/disk.sh
. scripts/e2e/node/disk.sh
# shellcheck source=scripts/e2e/node/machine.sh
. scripts/e2e/node/machine.sh
# shellcheck source=scripts/e2e/node/services.sh
. scripts/e2e/node/services.sh
# shellcheck source=scripts/e2e/node/switch.sh
. scripts/e2e/node/switch.sh

self=$PWD/scripts/e2e/node.sh

save_logs() {
  local name
  mkdir -p "$1"
  for name in "${all_nodes[@]}"; do
    [[ ! -d $cluster/$name ]] || cp -r "$cluster/$name/var/log" "$1/$name" || true
  done
  if is_on; then
    inside kubectl get nodes,pods,events -A -o wide >"$1/objects.txt" 2>&1 || true
    inside kubectl get nodes -o yaml >"$1/nodes.yaml" 2>&1 || true
  fi
}

case ${1:-} in
  up)
    [[ -e $cluster ]] || make_cluster
    [[ -e $state ]] || make_disk
    power_on "$self" internal run_as_init
    plug eth0
    inside "$self" internal configure_network
    inside "$self" internal boot_services
    ;;
  start | stop) inside "$self" internal "$1_service" "${@:2}" ;;
  plug) plug "$2" ;;
  exec) inside "${@:2}" ;;
  crash) power_off ;;
  save-logs) save_logs "$2" ;;
  down)
    for name in "${all_nodes[@]}"; do at "$name" power_off; done
    stop_switch
    rm -rf "$cluster"
    ;;
  internal) "${@:2}" ;;
  *)
    sed -n '2,13s/^# //p' "$self" >&2
    exit 2
    ;;
esac
