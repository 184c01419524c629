# docs/monitoring.md says what to do about each. Every expression ends in its threshold, which a test takes off.
groups:
  - name: slipway
    rules:
      - alert: ServiceMissing
        # A container that has stopped leaves DNS, and so has no series: the second line remembers it.
        expr: |
          (sum by (service) (up{job="slipway"})
            or 0 * sum by (service) (max_over_time(up{job="slipway"}[1d]))) < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} is running.

      - alert: ProcessDown
        expr: up{job="slipway"} < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} at {{ $labels.instance }} does not answer.

      - alert: NATSUnreachable
        expr: min by (service) (slipway_ready) < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: NATS does not answer a {{ $labels.service }}.

      - alert: NATSServerLost
        expr: max(slipway_nats_servers_lost) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A NATS server is lost, and the loss of another would stop the platform.

      - alert: CallsFailing
        expr: |
          sum(rate(slipway_call_duration_seconds_count{outcome="failed"}[5m]))
            / sum(rate(slipway_call_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail."

      - alert: QueueSlow
        expr: histogram_quantile(0.95, sum by (le, queue) (rate(slipway_queue_wait_seconds_bucket[15m]))) > 60
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait {{ $value | humanizeDuration }} in the {{ $labels.queue }} queue.

      - alert: QueueBacklog
        expr: max by (queue) (slipway_queue_depth) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.queue }} queue has not been empty for half an hour.

      - alert: DeploymentsFailing
        expr: sum by (phase) (increase(slipway_phase_duration_seconds_count{outcome="failed"}[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Over ten deployments failed while {{ $labels.phase }} in half an hour.

      - alert: PushesSlow
        expr: histogram_quantile(0.5, sum by (le) (rate(slipway_push_to_live_seconds_bucket[30m]))) > 180
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: The median push takes {{ $value | humanizeDuration }} to go live.

      - alert: WakesSlow
        expr: histogram_quantile(0.95, sum by (le, tier) (rate(slipway_wake_duration_seconds_bucket[15m]))) > 10
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Calls wait {{ $value | humanizeDuration }} for {{ $labels.tier }} instances.

      - alert: InstancesCrashed
        expr: sum(slipway_instances{state="crashed"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Instances that keep crashing: {{ $value }}."

      - alert: EgressDenied
        expr: sum by (phase) (increase(slipway_egress_denied_total[15m])) > 100
        labels: {severity: info}
        annotations:
          summary: Egress rules refused over a hundred times in the {{ $labels.phase }} phase.
