# Alert rules for the output of `podlease metrics`. docs/metrics.md says how to collect it.
#
# scripts/render-manifests.sh writes this file from conf/helm/podlease.
groups:
  - name: podlease
    rules:
      - alert: PodleasePoolNearlyFull
        # Stale leases count as room: an ADD reclaims them when it needs to.
        expr: |
          (podlease_free_addresses + ignoring (state) podlease_leases{state="stale"}) * 10
            <= podlease_capacity_addresses
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Network {{ $labels.network }} on {{ or $labels.node $labels.instance }} has a tenth of its addresses left, or less"
          description: "Run `podlease doctor` on the node."
          runbook_url: "docs/troubleshooting.md#podleasepoolnearlyfull"

      - alert: PodleaseNearMaxLeases
        expr: podlease_attachments * 10 >= podlease_max_leases * 9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Network {{ $labels.network }} on {{ or $labels.node $labels.instance }} is close to maxLeases"
          description: "Run `podlease list` on the node."
          runbook_url: "docs/troubleshooting.md#podleasenearmaxleases"

      - alert: PodleaseAddsFailing
        expr: increase(podlease_failed_adds_total{cause!="no_claim"}[5m]) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Pods on {{ or $labels.node $labels.instance }} get no address from network {{ $labels.network }} ({{ $labels.cause }})"
          description: "`kubectl describe pod` shows the error. Run `podlease doctor` on the node."
          runbook_url: "docs/troubleshooting.md#podleaseaddsfailing"

      - alert: PodleaseClaimsFailing
        # An upgrade of the agent can fail an ADD or two, which stay in the window for only five minutes.
        expr: increase(podlease_failed_adds_total{cause="no_claim"}[5m]) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Pods on {{ or $labels.node $labels.instance }} cannot claim an address of network {{ $labels.network }}"
          description: "`kubectl describe pod` shows the error. A claim needs the node's agent and the API server."
          runbook_url: "docs/troubleshooting.md#podleaseclaimsfailing"

      - alert: PodleaseLeasesLeaking
        # A reboot leaks every lease as a matter of course.
        expr: increase(podlease_reclaims_total{cause!="reboot"}[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "Network {{ $labels.network }} on {{ or $labels.node $labels.instance }} had leases that no DEL freed ({{ $labels.cause }})"
          description: "They were reclaimed. `podlease history` on the node shows whose they were."
          runbook_url: "docs/troubleshooting.md#podleaseleasesleaking"

      - alert: PodleaseStoreUnreadable
        expr: podlease_store_readable == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The leases of network {{ $labels.network }} on {{ or $labels.node $labels.instance }} cannot be read"
          description: "Run `podlease doctor` on the node."
          runbook_url: "docs/troubleshooting.md#podleasestoreunreadable"

      - alert: PodleaseMetricsOutdated
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?podlease\\.prom"} > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "podlease's metrics on {{ $labels.instance }} are no longer being written"
          description: "Check the timer that runs `podlease metrics --output`."
          runbook_url: "docs/troubleshooting.md#podleasemetricsoutdated"
