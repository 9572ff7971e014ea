# Each ingress counts its own requests, so those are summed. Every node reports the cluster's
# gauges, so of those the highest counts.
groups:
  - name: troupe
    rules:
      - alert: TroupeUnreachable
        expr: absent(up{job="troupe"} == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No node answers a scrape.

      - alert: TroupeNoLeader
        expr: max(troupe_cluster_has_leader) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No controller leads, so nothing is placed or scaled.

      - alert: TroupeEndpointDown
        expr: >
          max by (endpoint) (troupe_endpoint_replicas{state="ready"}) == 0
          and max by (endpoint) (troupe_endpoint_replicas) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.endpoint }} is not asleep, and has no ready replica."

      - alert: TroupeRequestsFail
        expr: >
          sum by (endpoint) (rate(troupe_requests_total{outcome="failed", endpoint!=""}[5m]))
          / sum by (endpoint) (rate(troupe_requests_total[5m])) > 0.01
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Over 1% of the requests for {{ $labels.endpoint }} fail.

      - alert: TroupeGuaranteeMissed
        expr: >
          sum by (endpoint) (rate(troupe_target_requests_total{class="guaranteed", result="missed"}[10m]))
          / sum by (endpoint) (rate(troupe_target_requests_total{class="guaranteed"}[10m])) > 0.05
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 5% of the guaranteed requests for {{ $labels.endpoint }} miss its targets.

      - alert: TroupeNodeDown
        expr: max(troupe_cluster_nodes{state="down"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: A node is down.

      - alert: TroupeWorkerCrashLoop
        expr: increase(troupe_replica_restarts_total[15m]) > 3
        labels: {severity: ticket}
        annotations:
          summary: The workers of {{ $labels.replica }} keep ending.

      - alert: TroupeOutOfRoom
        expr: >
          max by (endpoint, role) (troupe_endpoint_wanted_replicas - troupe_endpoint_granted_replicas) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.endpoint }} wants more replicas than there is hardware for."

      - alert: TroupeGpuSetAside
        expr: troupe_gpu_set_aside == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} takes no replicas.

      - alert: TroupeRequestLogDrops
        expr: increase(troupe_request_log_records_total{outcome="dropped"}[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: The request log of {{ $labels.endpoint }} on {{ $labels.instance }} loses records.
