- alert: PodleaseNotInstalled
  # Beside a canary, some nodes are meant to have the real one.
  expr: podlease_installed_as_host_local{mode="swap"} == 0
  for: 10m
  labels:
    severity: warning
  annotations:
    summary: "podlease no longer has host-local's name on {{ or $labels.node $labels.instance }}"
    description: "host-local serves the node meanwhile. Read the log of the container keep-installed."
    runbook_url: "docs/troubleshooting.md#podleasenotinstalled"
