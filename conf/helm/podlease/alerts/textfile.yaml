- alert: PodleaseMetricsOutdated
  expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?podlease\\.prom"} > 900
  for: 5m
  labels:
    severity: warning
  annotations:
    summary: "podlease's metrics on {{ $labels.instance }} are no longer being written"
    description: "Check the timer that runs `podlease metrics --output`."
    runbook_url: "docs/troubleshooting.md#podleasemetricsoutdated"
