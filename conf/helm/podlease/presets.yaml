# With no runtimeEndpoint, the agent finds the socket itself.
containerd:
  binDir: /opt/cni/bin
  confDir: /etc/cni/net.d
crio:
  binDir: /opt/cni/bin
  confDir: /etc/cni/net.d
  runtimeEndpoint: /run/crio/crio.sock
gke:
  binDir: /home/kubernetes/bin
  confDir: /etc/cni/net.d
k0s:
  binDir: /opt/cni/bin
  confDir: /etc/cni/net.d
  runtimeEndpoint: /run/k0s/containerd.sock
k3s:
  binDir: /var/lib/rancher/k3s/data/cni
  confDir: /var/lib/rancher/k3s/agent/etc/cni/net.d
  runtimeEndpoint: /run/k3s/containerd/containerd.sock
kind:
  binDir: /opt/cni/bin
  confDir: /etc/cni/net.d
  dataDirs: [/run/cni-ipam-state]
microk8s:
  binDir: /var/snap/microk8s/current/opt/cni/bin
  confDir: /var/snap/microk8s/current/args/cni-network
  runtimeEndpoint: /var/snap/microk8s/common/run/containerd.sock
