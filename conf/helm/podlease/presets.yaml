# With no runtimeEndpoint, the agent finds the socket itself.
containerd:
  binDir: /opt/cni/bin
  confDir: /etc/cni/net.d
  runtimeEndpoint: ""
k3s:
  binDir: /var/lib/rancher/k3s/data/cni
  confDir: /var/lib/rancher/k3s/agent/etc/cni/net.d
  runtimeEndpoint: /run/k3s/containerd/containerd.sock
crio:
  binDir: /usr/libexec/cni
  confDir: /etc/cni/net.d
  runtimeEndpoint: /run/crio/crio.sock
