rule_files: [../../deploy/compose/prometheus/alerts.yml]

tests:
  - name: a service is missing once its last replica has left DNS, and not before
    interval: 1m
    input_series:
      - {series: 'up{job="slipway", service="builder", instance="a"}', values: 1 1 stale}
      - {series: 'up{job="slipway", service="builder", instance="b"}', values: 1+0x9 stale}
      - {series: 'up{job="slipway", service="control", instance="c"}', values: 1+0x60}
    alert_rule_test:
      - {alertname: ServiceMissing, eval_time: 9m}
      - alertname: ServiceMissing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {service: builder, severity: critical}
            exp_annotations: {summary: No builder is running.}

  - name: a lost NATS server is told of once, and a restart of one is not
    interval: 1m
    input_series:
      - {series: 'slipway_nats_servers_lost{instance="a"}', values: 0 1 0 0 1+0x5}
      - {series: 'slipway_nats_servers_lost{instance="b"}', values: 0 1 0 0 1+0x5}
    alert_rule_test:
      - {alertname: NATSServerLost, eval_time: 1m}
      - {alertname: NATSServerLost, eval_time: 3m}
      - alertname: NATSServerLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A NATS server is lost, and the loss of another would stop the platform."}
