# shellcheck shell=bash
# A new cluster's keys, and a new node's disk: the reference plugins and no network config.

: "${cluster:?}" "${api_ip:?}" "${state:?}" "${node_ip:?}"

make_credentials() {
  local pki=$cluster/pki token
  local new_certificate=(openssl req -x509 -newkey rsa:2048 -nodes -days 30)
  "${new_certificate[@]}" -subj /CN=ca -keyout "$pki/ca.key" -out "$pki/ca.crt" 2>/dev/null
  "${new_certificate[@]}" -subj /CN=apiserver -keyout "$pki/server.key" -out "$pki/server.crt" \
    -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=IP:$api_ip,IP:${api_service_ip:?}" 2>/dev/null
  token=$(openssl rand -hex 16)
  echo "$token,admin,1,system:masters" >"$pki/tokens"
  cat >"$cluster/kubeconfig" <<EOF
apiVersion: v1
kind: Config
clusters: [{name: e2e, cluster: {server: "https://$(url_host "$api_ip"):6443", certificate-authority: "$pki/ca.crt"}}]
users: [{name: e2e, user: {token: "$token"}}]
contexts: [{name: e2e, context: {cluster: e2e, user: e2e}}]
current-context: e2e
EOF
}

configure_containerd() {
  containerd_config localhost/busybox:1 /opt/cni/bin /etc/cni/net.d >"$state/containerd.toml"
}

configure_kubelet() {
  cat >"$state/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: "$node_ip"
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# Never write the machine's sysctls.
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volumeplugins
# No image can be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
EOF
}

make_cluster() {
  mkdir -p "$cluster/pki"
  chmod 700 "$cluster"
  echo "${CLUSTER_CIDR:-10.244.0.0/16} ${NODE_MASK:-24}" >"$cluster/pod-network"
  make_credentials
}

make_disk() {
  local plugins=/usr/lib/cni
  mkdir -p "$state"/{etc/cni/net.d,opt/cni/bin,var/lib,var/log}
  if is_listed_as_current; then
    plugins=${current_plugins:?}
    ln -s "${current_peers:?}/usr" "$state/usr"
  fi
  cp "$plugins"/{bridge,loopback,portmap,ptp} /usr/lib/cni/host-local "$state/opt/cni/bin"
  # As the plugins' release tarball and some installers leave it.
  chown -R 1001 "$state/opt/cni/bin"
  configure_containerd
  configure_kubelet
}
