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
