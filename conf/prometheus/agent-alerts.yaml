# Alert rules for a Prometheus that scrapes podlease-agent without the Prometheus Operator. Use
# them instead of alerts.yaml. The name of the scrape job must contain "podlease".
#
# scripts/render-manifests.sh writes this file from conf/helm/podlease.
groups:
  - name: podlease
    rules:
      - alert: PodleaseCannotAllocate
        # A config that was left behind by an earlier network plugin stops no pod.
        # One refused claim makes the gauge 0 for a minute, as when a pod waits for the address of the one that
        # it replaces. PodleaseAddsFailing and PodleaseClaimsFailing tell if that lasts.
        expr: |
          podlease_can_allocate == 0 unless podlease_network_in_use == 0
            unless ignoring (cause) (
              podlease_failed_adds_total{cause=~"cluster_pool_full|no_claim"} > 0
                unless podlease_failed_adds_total == podlease_failed_adds_total offset 5m
            )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Network {{ $labels.network }} on {{ or $labels.node $labels.instance }} cannot give a pod an address"
          description: "`kubectl describe node` shows the reason and the cure, under PodAddressesUnavailable."
          runbook_url: "docs/troubleshooting.md#podleasecannotallocate"

      - alert: PodleaseAgentMissing
        # A pod that was never scheduled is no target, so only kube-state-metrics can tell of it.
        expr: |
          up{job=~".*podlease.*", job!~".*podlease-controller"} == 0
            or absent(up{job=~".*podlease.*", job!~".*podlease-controller"})
            or sum(max by (daemonset) (kube_daemonset_status_desired_number_scheduled{daemonset=~"podlease(-host-local|-canary)?"}))
              > scalar(count(up{job=~".*podlease.*", job!~".*podlease-controller"}))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "podlease's agent is not reporting from {{ or $labels.node $labels.instance `some nodes` }}"
          description: "Pods still get the addresses that need no claim, but nothing tells of a full pool there."
          runbook_url: "docs/troubleshooting.md#podleaseagentmissing"

      - alert: PodleaseAgentStalled
        expr: time() - podlease_last_look_timestamp_seconds > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "podlease's agent on {{ or $labels.node $labels.instance }} has stopped looking at the node"
          description: "Its metrics are out of date. Its log says why."
          runbook_url: "docs/troubleshooting.md#podleaseagentstalled"

      - alert: PodleaseRuntimeListUntrusted
        expr: podlease_runtime_list_trusted == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "podlease's agent on {{ or $labels.node $labels.instance }} cannot rely on the runtime's list of pods"
          description: "It frees no lease meanwhile. Its log says why."
          runbook_url: "docs/troubleshooting.md#podleaseruntimelistuntrusted"

      - alert: PodleaseDuplicateAddress
        # Each conflict of claims is one of these problems too, and has an alert of its own.
        expr: |
          podlease_problems{check="duplicate-address"} > 0
            unless ignoring (check, network)
            sum without (check, network) (podlease_problems{check="duplicate-address"}) <= podlease_claim_conflicts
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Two pods on {{ or $labels.node $labels.instance }} have one address of network {{ $labels.network }}"
          description: "`kubectl podlease doctor` names them."
          runbook_url: "docs/troubleshooting.md#podleaseduplicateaddress"

      - alert: PodleaseClaimConflict
        expr: podlease_claim_conflicts > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "A pod on {{ or $labels.node $labels.instance }} has an address that another pod has claimed"
          description: "`kubectl podlease doctor` names both."
          runbook_url: "docs/troubleshooting.md#podleaseclaimconflict"

      - alert: PodleaseClaimsUnwatched
        expr: podlease_claims_watched == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "podlease's agent on {{ or $labels.node $labels.instance }} cannot watch its node's claims"
          description: "It may miss claims that need to be returned or repaired. Its log says why."
          runbook_url: "docs/troubleshooting.md#podleaseclaimsunwatched"

      - alert: PodleaseProblemStopsPods
        expr: |
          podlease_problems{check=~"old-bridge-address|shared-bridge|unusable-bridge|no-config|no-pod-cidr|no-claims|moved-share|unreadable-store|missing-plugin|missing-file|wrong-plugin|no-ipam|wrong-extension|invalid-config|ipv6-disabled|refused-route"} > 0
          unless ignoring (check) podlease_network_in_use == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The problem {{ $labels.check }} keeps pods from starting on {{ or $labels.node $labels.instance }}"
          description: "`kubectl podlease doctor` says what to do."
          runbook_url: "docs/troubleshooting.md#podleaseproblemstopspods"

      - alert: PodleaseLeasesLeaked
        # An agent that frees leaks does so within a minute, so these are the ones that stay.
        # The gauge is missing while the runtime restarts, which must not start the wait again.
        expr: last_over_time(podlease_leaked_leases[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Network {{ $labels.network }} on {{ or $labels.node $labels.instance }} has {{ $value }} leaked addresses"
          description: "`kubectl podlease list` shows whose they were. The chart's mode heal frees them."
          runbook_url: "docs/troubleshooting.md#podleaseleasesleaked"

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
