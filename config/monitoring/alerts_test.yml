# For `promtool test rules`.
rule_files:
  - alerts.yml

tests:
  - name: one node that answers is enough
    interval: 1m
    input_series:
      - series: up{job="troupe", instance="a"}
        values: 0x10
      - series: up{job="troupe", instance="b"}
        values: 1x4 0x5
    alert_rule_test:
      - {alertname: TroupeUnreachable, eval_time: 4m, exp_alerts: []}
      - alertname: TroupeUnreachable
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No node answers a scrape.

  - name: one node that is cut off does not mean that none leads
    interval: 1m
    input_series:
      - series: troupe_cluster_has_leader{instance="a"}
        values: 0x10
      - series: troupe_cluster_has_leader{instance="b"}
        values: 1x4 0x5
    alert_rule_test:
      - {alertname: TroupeNoLeader, eval_time: 4m, exp_alerts: []}
      - alertname: TroupeNoLeader
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No controller leads, so nothing is placed or scaled.

  - name: an endpoint that sleeps is not down
    interval: 1m
    input_series:
      - series: troupe_endpoint_replicas{endpoint="idle", state="ready"}
        values: 0x20
      - series: troupe_endpoint_replicas{endpoint="chat", state="ready"}
        values: 1x4 0x15
      - series: troupe_endpoint_replicas{endpoint="chat", state="failed"}
        values: 0x4 1x15
    alert_rule_test:
      - {alertname: TroupeEndpointDown, eval_time: 8m, exp_alerts: []}
      - alertname: TroupeEndpointDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: page, endpoint: chat}
            exp_annotations:
              summary: chat is not asleep, and has no ready replica.

  - name: bad input and the refusals of a stopping node are no failures
    interval: 1m
    input_series:
      - series: troupe_requests_total{outcome="failed"}
        values: 0+1x20
      - series: troupe_requests_total{endpoint="strict", outcome="invalid"}
        values: 0+100x20
      - series: troupe_requests_total{endpoint="strict", outcome="failed"}
        values: 0x20
      - series: troupe_requests_total{endpoint="chat", outcome="completed"}
        values: 0+100x20
      - series: troupe_requests_total{endpoint="chat", outcome="failed"}
        values: 0x9 0+5x10
    alert_rule_test:
      - {alertname: TroupeRequestsFail, eval_time: 9m, exp_alerts: []}
      - alertname: TroupeRequestsFail
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: page, endpoint: chat}
            exp_annotations:
              summary: Over 1% of the requests for chat fail.

  - name: best effort may miss the targets
    interval: 1m
    input_series:
      - series: troupe_target_requests_total{endpoint="chat", class="best_effort", result="missed"}
        values: 0+500x30
      - series: troupe_target_requests_total{endpoint="chat", class="guaranteed", result="met"}
        values: 0+100x30
      - series: troupe_target_requests_total{endpoint="chat", class="guaranteed", result="missed"}
        values: 0x14 0+20x15
    alert_rule_test:
      - {alertname: TroupeGuaranteeMissed, eval_time: 14m, exp_alerts: []}
      - alertname: TroupeGuaranteeMissed
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: page, endpoint: chat}
            exp_annotations:
              summary: Over 5% of the guaranteed requests for chat miss its targets.

  - name: a node may restart
    interval: 1m
    input_series:
      - series: troupe_cluster_nodes{state="down"}
        values: 0 1 1 0 0 1x10
    alert_rule_test:
      - {alertname: TroupeNodeDown, eval_time: 4m, exp_alerts: []}
      - alertname: TroupeNodeDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: A node is down.

  - name: one crash is no loop
    interval: 1m
    input_series:
      - series: troupe_replica_restarts_total{replica="chat-0"}
        values: 0x9 1x9 2+1x10
    alert_rule_test:
      - {alertname: TroupeWorkerCrashLoop, eval_time: 18m, exp_alerts: []}
      - alertname: TroupeWorkerCrashLoop
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: ticket, replica: chat-0}
            exp_annotations:
              summary: The workers of chat-0 keep ending.

  - name: a short peak needs no hardware
    interval: 1m
    input_series:
      - series: troupe_endpoint_wanted_replicas{endpoint="chat", role="both"}
        values: 4x30
      - series: troupe_endpoint_granted_replicas{endpoint="chat", role="both"}
        values: 2x30
    alert_rule_test:
      - {alertname: TroupeOutOfRoom, eval_time: 10m, exp_alerts: []}
      - alertname: TroupeOutOfRoom
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, endpoint: chat, role: both}
            exp_annotations:
              summary: chat wants more replicas than there is hardware for.

  - name: a GPU that stays aside
    interval: 1m
    input_series:
      - series: troupe_gpu_set_aside{instance="a", gpu="0"}
        values: 0x20
      - series: troupe_gpu_set_aside{instance="a", gpu="1"}
        values: 0x4 1x15
    alert_rule_test:
      - {alertname: TroupeGpuSetAside, eval_time: 6m, exp_alerts: []}
      - alertname: TroupeGpuSetAside
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a, gpu: "1"}
            exp_annotations:
              summary: GPU 1 of a takes no replicas.

  - name: one dropped record is too many
    interval: 1m
    input_series:
      - series: troupe_request_log_records_total{instance="a", endpoint="chat", outcome="written"}
        values: 0+100x10
      - series: troupe_request_log_records_total{instance="a", endpoint="chat", outcome="dropped"}
        values: 0x4 1x5
    alert_rule_test:
      - {alertname: TroupeRequestLogDrops, eval_time: 4m, exp_alerts: []}
      - alertname: TroupeRequestLogDrops
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a, endpoint: chat, outcome: dropped}
            exp_annotations:
              summary: The request log of chat on a loses records.
