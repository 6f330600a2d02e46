# Just enough of the Prometheus operator's CRDs for the API server to store the chart's objects.
("PodMonitor", "PrometheusRule") as $kind
| ($kind | ascii_downcase + "s") as $plural
| {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {name: "\($plural).monitoring.coreos.com"},
    spec: {
      group: "monitoring.coreos.com",
      scope: "Namespaced",
      names: {$kind, $plural},
      versions: [{
        name: "v1", served: true, storage: true,
        schema: {openAPIV3Schema: {type: "object", "x-kubernetes-preserve-unknown-fields": true}}
      }]
    }
  }
