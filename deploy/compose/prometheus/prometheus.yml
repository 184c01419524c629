global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: slipway
    # Docker's DNS has an address for each running replica.
    dns_sd_configs:
      - names: [control, webhook, fetcher, builder, spawner, gateway]
        type: A
        port: 9420
        refresh_interval: 10s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
