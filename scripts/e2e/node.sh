#!/usr/bin/env bash
# A Kubernetes node with its own control plane, in private namespaces with no route out.
#   node.sh up               start containerd and the control plane; the disk is kept, if there is one
#   node.sh start NAME       start kubelet or kube-proxy, or a service that was stopped
#   node.sh stop NAME [SIGNAL]
#   node.sh exec COMMAND...  run a command on the node, with kubectl and ctr on PATH
#   node.sh crash            a power cut: /run and every network namespace vanish
#   node.sh save-logs DIR
#   node.sh down             crash, and delete the disk
# `up` reads CLUSTER_CIDR [10.244.0.0/16] and NODE_MASK [24, for IPv4] when it makes the disk.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/e2e/common.sh
. scripts/e2e/common.sh
# shellcheck source=scripts/e2e/node/disk.sh
. scripts/e2e/node/disk.sh
# shellcheck source=scripts/e2e/node/machine.sh
. scripts/e2e/node/machine.sh
# shellcheck source=scripts/e2e/node/services.sh
. scripts/e2e/node/services.sh

self=$PWD/scripts/e2e/node.sh

save_logs() {
  mkdir -p "$1"
  cp -r "$state/var/log/." "$1" || true
  if is_on; then
    inside kubectl get nodes,pods,events -A -o wide >"$1/objects.txt" 2>&1 || true
  fi
}

case ${1:-} in
  up)
    [[ -e $state ]] || make_disk
    power_on "$self" internal run_as_init
    inside "$self" internal boot_services
    ;;
  start | stop) inside "$self" internal "$1_service" "${@:2}" ;;
  exec) inside "${@:2}" ;;
  crash) power_off ;;
  save-logs) save_logs "$2" ;;
  down)
    power_off
    rm -rf "$state"
    ;;
  internal) "${@:2}" ;;
  *)
    sed -n '2,10s/^# //p' "$self" >&2
    exit 2
    ;;
esac
