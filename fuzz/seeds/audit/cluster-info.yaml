apiVersion: v1
items:
- metadata: {name: a}
  spec: &spec
    podCIDRs: [10.0.0.0/24, "fd00::/64"]
- metadata: {name: b}
  spec: *spec
kind: NodeList
==== START logs for container web of pod n/p ====
{"level":==== END logs for container web of pod n/p ====
---
kind: Service
metadata: {name: dns, namespace: n}
spec: {clusterIP: 10.0.0.10, clusterIPs: [10.0.0.10, "fd96::a"]}
---
kind: NetworkAttachmentDefinition
metadata: {name: one, namespace: n}
spec:
  config: |
    {"type": "macvlan", "master": "eth1.7", "ipam": {"type": "podlease", "subnet": "10.62.0.0/24",
     "exclude": ["10.62.0.8-10.62.0.9"], "perNode": {"subnet": "fd62::/64", "clusterCIDR": "10.0.0.0/16"}}}
---
kind: NetworkAttachmentDefinition
metadata: {name: two, namespace: n}
spec:
  config: '{"plugins": [{"type": "vlan", "master": "eth1", "vlanId": 7, "ipam": {"type": "whereabouts", "range": "10.62.0.2-10.62.0.20/24"}}]}'
---
kind: Pod
metadata:
  name: p
  namespace: n
  annotations:
    k8s.v1.cni.cncf.io/network-status: '[{"name": "n/one", "ips": ["10.62.0.2"]}]'
spec: {nodeName: a}
status: {podIP: 10.0.0.10}
