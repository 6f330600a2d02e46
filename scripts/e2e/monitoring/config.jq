# Prometheus's config for a list of PodMonitors, with the labels that the operator would give.
# It scrapes more often than they ask, and stops at any field that it would otherwise ignore.

def only($known): (keys - $known) as $rest
  | if $rest == [] then . else error("the test cannot translate \($rest)") end;

def meta($name): "__meta_kubernetes_" + $name;
def pod_label: meta("pod_label_" + gsub("[^a-zA-Z0-9_]"; "_"));
def copy($from; $to): {source_labels: [$from], target_label: $to};
def keep($from; $regex): {action: "keep", source_labels: [$from], $regex};
def snake_case: with_entries(.key |= gsub("(?<c>[A-Z])"; "_" + (.c | ascii_downcase)));

def scrape_configs:
  .metadata as $monitor
  | (.spec | only(["selector", "namespaceSelector", "podMetricsEndpoints", "jobLabel"])) as $spec
  | $spec.podMetricsEndpoints | to_entries[] | .key as $index | .value
  | only(["port", "path", "interval", "scrapeTimeout", "honorLabels", "relabelings", "metricRelabelings"])
  | {
      job_name: "podMonitor/\($monitor.namespace)/\($monitor.name)/\($index)",
      metrics_path: (.path // "/metrics"),
      honor_labels: (.honorLabels // false),
      kubernetes_sd_configs: [{
        role: "pod",
        kubeconfig_file: $kubeconfig,
        namespaces: {names: ($spec.namespaceSelector // {} | only(["matchNames"]).matchNames // [$monitor.namespace])}
      }],
      relabel_configs: [
        {action: "drop", source_labels: [meta("pod_phase")], regex: "Failed|Succeeded"},
        ($spec.selector | only(["matchLabels"]).matchLabels | to_entries[] | keep(.key | pod_label; .value)),
        keep(meta("pod_container_port_name"); .port),
        copy(meta("namespace"); "namespace"),
        copy(meta("pod_container_name"); "container"),
        copy(meta("pod_name"); "pod"),
        {target_label: "job", replacement: "\($monitor.namespace)/\($monitor.name)"},
        ($spec.jobLabel // empty | copy(pod_label; "job") + {regex: "(.+)"}),
        {target_label: "endpoint", replacement: .port},
        (.relabelings[]? | snake_case)
      ],
      metric_relabel_configs: [.metricRelabelings[]? | snake_case]
    };

{
  global: {scrape_interval: "5s", evaluation_interval: "5s"},
  rule_files: ["rules.json"],
  scrape_configs: [.items[] | scrape_configs]
}
