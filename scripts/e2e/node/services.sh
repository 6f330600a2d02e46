# shellcheck shell=bash
# Kubernetes, containerd and Prometheus. These functions run inside the node.

: "${cluster:?}" "${state:?}" "${node_ip:?}"

start_service() {
  local name=$1 pki=$cluster/pki kubeconfig=--kubeconfig=$cluster/kubeconfig flags cluster_cidr mask
  read -r cluster_cidr mask <"$cluster/pod-network"
  case $name in
    containerd) flags=(--config "$state/containerd.toml") ;;
    etcd)
      flags=(--data-dir /var/lib/etcd --listen-peer-urls http://127.0.0.1:2380
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379)
      ;;
    kube-apiserver)
      flags=(--etcd-servers=http://127.0.0.1:2379 --bind-address="$node_ip"
        --advertise-address="$node_ip" --service-cluster-ip-range="${service_prefix:?}0/${service_bits:?}"
        --tls-cert-file="$pki/server.crt" --tls-private-key-file="$pki/server.key"
        --token-auth-file="$pki/tokens" --authorization-mode=RBAC --allow-privileged
        --service-account-issuer="https://$(url_host "$node_ip"):6443"
        --service-account-key-file="$pki/server.key"
        --service-account-signing-key-file="$pki/server.key"
        --kubelet-preferred-address-types=InternalIP)
      ;;
    kube-controller-manager)
      flags=("$kubeconfig" --secure-port=0 --leader-elect=false --root-ca-file="$pki/ca.crt"
        --allocate-node-cidrs --cluster-cidr="$cluster_cidr"
        --flex-volume-plugin-dir=/var/lib/kubelet/volumeplugins)
      [[ $cluster_cidr != *.* ]] || flags+=(--node-cidr-mask-size-ipv4="$mask")
      ;;
    kube-scheduler) flags=("$kubeconfig" --secure-port=0 --leader-elect=false) ;;
    # The zeros leave the machine's connection tracking as it is.
    kube-proxy)
      flags=("$kubeconfig" --oom-score-adj=0 --conntrack-max-per-core=0
        --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0)
      ;;
    kubelet) flags=("$kubeconfig" --config="$state/kubelet.yaml" --node-ip="$node_ip" --v=2) ;;
    prometheus)
      flags=(--config.file="$state/prometheus.json" --storage.tsdb.path=/var/lib/prometheus
        --web.listen-address=127.0.0.1:9090)
      ;;
    *) fail "unknown service $name" ;;
  esac
  setsid "$name" "${flags[@]}" >>"/var/log/$name.log" 2>&1 </dev/null &
  echo $! >"/run/$name.pid"
}

# stop_service NAME [SIGNAL]
stop_service() {
  local pid
  pid=$(<"/run/$1.pid")
  kill "-${2:-TERM}" "$pid"
  await 120 "$1 to exit" test ! -e "/proc/$pid"
  rm "/run/$1.pid"
}

# Debian's plugins do not know their own version, so this gives the newest specification that they speak.
describe_node() {
  echo "   $NODE: Linux $(uname -r), cgroup v$(cgroup_version)," \
    "containerd $(ctr version | awk '$1 == "Version:" { server = $2 } END { print server }')," \
    "plugins for CNI $(CNI_COMMAND=VERSION /opt/cni/bin/ptp </dev/null | jq -r '.supportedVersions[-1]')"
}

boot_services() {
  local name image
  start_service containerd
  if [[ $NODE == node1 ]]; then
    for name in etcd kube-apiserver; do start_service "$name"; done
  fi
  await 120 containerd ctr version
  describe_node
  for image in "$E2E_DIR"/images/*.tar; do ctr -n k8s.io images import "$image" >/dev/null; done
  [[ $NODE == node1 ]] || return 0
  await 300 "the API server" kubectl get --raw /readyz
  for name in kube-controller-manager kube-scheduler; do start_service "$name"; done
  await 300 "the default service account" kubectl get serviceaccount default
}
