apiVersion: 1
providers:
  - name: slipway
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
