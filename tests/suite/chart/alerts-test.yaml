# For `promtool test rules`. monitoring.rs supplies the rules, and adds the dashboard's queries to the first test.
rule_files: [rules.json]
tests:
  - name: a healthy node with no maxLeases
    interval: 1m
    input_series:
      - { series: 'up{job="kube-system/podlease",node="a"}', values: '1x10 0 1x30' }
      - { series: 'up{job="other",node="a"}', values: '0x40' }
      - { series: 'kube_daemonset_status_desired_number_scheduled{daemonset="podlease"}', values: '1x40' }
      - { series: 'podlease_build_info{node="a",version="1"}', values: '1x40' }
      - { series: 'podlease_installed_as_host_local{node="a",mode="swap"}', values: '1x40' }
      - { series: 'podlease_installed_as_host_local{node="b",mode="heal"}', values: '0x40' }
      - { series: 'podlease_runtime_list_trusted{node="a"}', values: '0x10 1x30' }
      - { series: 'podlease_last_look_timestamp_seconds{node="a"}', values: '0+60x40' }
      - { series: 'podlease_can_allocate{node="a",network="pods"}', values: '1x10 0 1x30' }
      - { series: 'podlease_store_readable{node="a",network="pods"}', values: '1x40' }
      - { series: 'podlease_attachments{node="a",network="pods"}', values: '3x40' }
      - { series: 'podlease_capacity_addresses{node="a",network="pods",range_set="0"}', values: '253x40' }
      - { series: 'podlease_free_addresses{node="a",network="pods",range_set="0"}', values: '250x40' }
      - { series: 'podlease_held_addresses{node="a",network="pods",range_set="0"}', values: '0x40' }
      - { series: 'podlease_leases{node="a",network="pods",range_set="0",state="live"}', values: '3x40' }
      - { series: 'podlease_leases{node="a",network="pods",range_set="0",state="stale"}', values: '0x40' }
      - { series: 'podlease_leaked_leases{node="a",network="pods"}', values: '0x10 2x3 0x26' }
      - { series: 'podlease_problems{node="a",network="pods",check="nearly-full"}', values: '1x40' }
      - { series: 'podlease_failed_adds_total{node="a",network="pods",cause="exhausted"}', values: '0x40' }
      - { series: 'podlease_reclaims_total{node="a",network="pods",cause="unlisted"}', values: '0x40' }
      - { series: 'up{job="kube-system/podlease-controller"}', values: '1x10 0x5 1x24' }
      - { series: 'podlease_claims_of_absent_nodes', values: '0x10 stale _x4 0x24' }
      - { series: 'podlease_claims{node="a"}', values: '2x40' }
      - { series: 'podlease_claims_watched{node="a"}', values: '0x3 1x36' }
      - { series: 'podlease_claim_conflicts{node="a"}', values: '0x40' }
      - { series: 'podlease_cluster_pool_capacity_addresses{network_name="",range="one"}', values: '1x40' }
      - { series: 'podlease_cluster_pool_used_addresses{network_name="",range="one"}', values: '1x40' }
      - { series: 'podlease_cluster_pool_capacity_addresses{network_name="a",range="hundred"}', values: '100x40' }
      - { series: 'podlease_cluster_pool_used_addresses{network_name="a",range="hundred"}', values: '89x40' }
      # A pod waits for its forerunner's address, and later one for an upgrade of the agent.
      - { series: 'podlease_can_allocate{node="a",network="storage"}', values: '_x5 0x2 stale _x11 0x2 stale' }
      - { series: 'podlease_failed_adds_total{node="a",network="storage",cause="cluster_pool_full"}', values: '_x5 1 3x34' }
      - { series: 'podlease_failed_adds_total{node="a",network="storage",cause="no_claim"}', values: '_x5 0x14 1 2x19' }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m }

  - name: one fault on each node
    interval: 1m
    input_series:
      - { series: 'up{job="kube-system/podlease",node="full"}', values: '1x40' }
      - { series: 'up{job="kube-system/podlease",node="down"}', values: '0x40' }
      - { series: 'podlease_can_allocate{node="full",instance="192.0.2.1:9756",network="pods"}', values: '0x40' }
      - { series: 'podlease_can_allocate{node="full",network="left-behind"}', values: '0x40' }
      - { series: 'podlease_network_in_use{node="full",network="left-behind"}', values: '0x40' }
      - { series: 'podlease_last_look_timestamp_seconds{node="stalled"}', values: '0x40' }
      - { series: 'podlease_runtime_list_trusted{node="doubting"}', values: '0x40' }
      - { series: 'podlease_installed_as_host_local{node="overwritten",mode="swap"}', values: '0x40' }
      - { series: 'podlease_store_readable{node="locked",network="pods"}', values: '0x40' }
      - { series: 'podlease_leaked_leases{node="leaky",network="pods",mode="observe"}', values: '7x40' }
      - { series: 'podlease_problems{node="doubled",network="pods",check="duplicate-address"}', values: '1x40' }
      - { series: 'podlease_problems{node="broken",network="pods",check="old-bridge-address"}', values: '1x40' }
      - { series: 'podlease_problems{node="empty",check="no-config"}', values: '1x40' }
      - { series: 'podlease_problems{node="full",network="left-behind",check="missing-plugin"}', values: '1x40' }
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="PodleaseCannotAllocate",node="full"}', value: 1 }
          - { labels: '{alertname="PodleaseAgentMissing",node="down"}', value: 1 }
          - { labels: '{alertname="PodleaseAgentStalled",node="stalled"}', value: 1 }
          - { labels: '{alertname="PodleaseRuntimeListUntrusted",node="doubting"}', value: 1 }
          - { labels: '{alertname="PodleaseNotInstalled",node="overwritten"}', value: 1 }
          - { labels: '{alertname="PodleaseStoreUnreadable",node="locked"}', value: 1 }
          - { labels: '{alertname="PodleaseLeasesLeaked",node="leaky"}', value: 1 }
          - { labels: '{alertname="PodleaseDuplicateAddress",node="doubled"}', value: 1 }
          - { labels: '{alertname="PodleaseProblemStopsPods",node="broken"}', value: 1 }
          - { labels: '{alertname="PodleaseProblemStopsPods",node="empty"}', value: 1 }
          - { labels: '{alertname="PodleaseControllerMissing"}', value: 1 }
    alert_rule_test:
      - alertname: PodleaseCannotAllocate
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, node: full, instance: "192.0.2.1:9756", network: pods }
            exp_annotations:
              summary: Network pods on full cannot give a pod an address
              description: "`kubectl describe node` shows the reason and the cure, under PodAddressesUnavailable."
              runbook_url: https://example.com/help#podleasecannotallocate

  - name: no agent at all
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: '1x10' }
      - { series: 'up{job="kube-system/podlease-controller"}', values: '1x10' }
    alert_rule_test:
      - alertname: PodleaseAgentMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: podlease's agent is not reporting from some nodes
              description: Pods still get the addresses that need no claim, but nothing tells of a full pool there.
              runbook_url: https://example.com/help#podleaseagentmissing

  - name: an agent that was never scheduled
    interval: 1m
    input_series:
      - { series: 'up{job="kube-system/podlease",node="a"}', values: '1x10' }
      - { series: 'up{job="kube-system/podlease-controller"}', values: '1x10' }
      - { series: 'podlease_claims_of_absent_nodes', values: '0x10' }
      - { series: 'kube_daemonset_status_desired_number_scheduled{daemonset="podlease-host-local"}', values: '1x10' }
      - { series: 'kube_daemonset_status_desired_number_scheduled{daemonset="podlease-canary"}', values: '1x10' }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="PodleaseAgentMissing"}', value: 1 }

  - name: one fault of claims on each node, and each pages once
    interval: 1m
    input_series:
      - { series: 'up{job="kube-system/podlease",node="a"}', values: '1x20' }
      # The controller moves after ten minutes.
      - { series: 'podlease_claims_of_absent_nodes{pod="old"}', values: '0x9 stale' }
      - { series: 'podlease_cluster_pool_capacity_addresses{pod="old",range="hundred"}', values: '100x9 stale' }
      - { series: 'podlease_cluster_pool_used_addresses{pod="old",range="hundred"}', values: '90x9 stale' }
      - { series: 'podlease_claims_of_absent_nodes{pod="new"}', values: '_x10 0x10' }
      - { series: 'podlease_cluster_pool_capacity_addresses{pod="new",range="hundred"}', values: '_x10 100x10' }
      - { series: 'podlease_cluster_pool_used_addresses{pod="new",range="hundred"}', values: '_x10 90x10' }
      - { series: 'podlease_claims_watched{node="unwatched"}', values: '0x20' }
      - { series: 'podlease_claim_conflicts{node="conflict"}', values: '1x20' }
      - { series: 'podlease_problems{node="conflict",network="storage",check="duplicate-address"}', values: '1x20' }
      - { series: 'podlease_claim_conflicts{node="two-faults"}', values: '1x20' }
      - { series: 'podlease_problems{node="two-faults",network="storage",check="duplicate-address"}', values: '2x20' }
      - { series: 'podlease_can_allocate{node="cut-off",network="storage"}', values: '0x20' }
      - { series: 'podlease_failed_adds_total{node="cut-off",network="storage",cause="no_claim"}', values: '0+4x20' }
      - { series: 'podlease_can_allocate{node="waiting",network="storage"}', values: '0x20' }
      - { series: 'podlease_failed_adds_total{node="waiting",network="storage",cause="cluster_pool_full"}', values: '0+4x20' }
      - { series: 'podlease_can_allocate{node="broken-later",network="storage"}', values: '0x20' }
      - { series: 'podlease_failed_adds_total{node="broken-later",network="storage",cause="no_claim"}', values: '4x20' }
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="PodleaseClusterPoolNearlyFull"}', value: 1 }
          - { labels: '{alertname="PodleaseClaimsUnwatched",node="unwatched"}', value: 1 }
          - { labels: '{alertname="PodleaseClaimConflict",node="conflict"}', value: 1 }
          - { labels: '{alertname="PodleaseClaimConflict",node="two-faults"}', value: 1 }
          - { labels: '{alertname="PodleaseDuplicateAddress",node="two-faults"}', value: 1 }
          - { labels: '{alertname="PodleaseClaimsFailing",node="cut-off"}', value: 1 }
          - { labels: '{alertname="PodleaseAddsFailing",node="waiting"}', value: 1 }
          - { labels: '{alertname="PodleaseCannotAllocate",node="broken-later"}', value: 1 }

  - name: a controller that is down, and one that answers but cannot read the claims
    interval: 1m
    input_series:
      - { series: 'up{job="kube-system/podlease",node="a"}', values: '1x30' }
      - { series: 'up{job="kube-system/podlease-controller"}', values: '0x15 1x14' }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="PodleaseControllerMissing"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PodleaseControllerMissing"}', value: 1 }
