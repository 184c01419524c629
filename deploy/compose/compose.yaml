# See docs/compose.md.
name: slipway

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging: {driver: local}

# init builds it.
x-image: &image
  <<: *confined
  image: slipway:local
  pull_policy: never
  depends_on:
    init: {condition: service_completed_successfully}

x-nats: &nats
  <<: *image
  command: [nats-server, --config, nats.conf]
  stop_grace_period: 30s

x-environment: &environment
  SLIPWAY_NATS: tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222
  SLIPWAY_CREDENTIALS: /credentials
  SLIPWAY_PUBLIC_URL: ${SLIPWAY_PUBLIC_URL:-http://127.0.0.1:7420}
  SLIPWAY_METRICS_LISTEN: 0.0.0.0:9420
  SLIPWAY_PLAIN_HTTP: "true"

x-service: &service
  <<: *image
  env_file: [{path: settings.env, required: false}]
  environment: *environment
  depends_on:
    nats-1: {condition: service_started}
    nats-2: {condition: service_started}
    nats-3: {condition: service_started}
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:9420/readyz"]
    interval: 5s
    start_period: 2m

# The capabilities are for bin/with-sandbox, which gives them up before slipway starts.
x-sandboxing: &sandboxing
  <<: *service
  user: "0:0"
  entrypoint: [with-sandbox]
  cgroup: private
  cap_add: [SYS_ADMIN, CHOWN, SETUID, SETGID]
  # Docker's seccomp profile refuses pivot_root, and its AppArmor profile every mount.
  security_opt: [no-new-privileges:true, seccomp=unconfined, apparmor=unconfined]

services:
  init:
    <<: *confined
    image: slipway:local
    pull_policy: never
    build:
      context: ../..
      dockerfile: deploy/compose/Dockerfile
      args: [GO_IMAGE, NODE_IMAGE]
    command: [make-credentials]
    restart: "no"
    network_mode: none
    volumes:
      - authority:/credentials/authority
      - nats-1:/credentials/nats-1
      - nats-2:/credentials/nats-2
      - nats-3:/credentials/nats-3
      - control:/credentials/control
      - webhook:/credentials/webhook
      - fetcher:/credentials/fetcher
      - builder:/credentials/builder
      - spawner:/credentials/spawner
      - gateway:/credentials/gateway
      - grafana:/credentials/grafana

  nats-1:
    <<: *nats
    working_dir: /credentials/nats-1
    volumes: [nats-1:/credentials/nats-1:ro, nats-1-data:/credentials/nats-1/data]
  nats-2:
    <<: *nats
    working_dir: /credentials/nats-2
    volumes: [nats-2:/credentials/nats-2:ro, nats-2-data:/credentials/nats-2/data]
  nats-3:
    <<: *nats
    working_dir: /credentials/nats-3
    volumes: [nats-3:/credentials/nats-3:ro, nats-3-data:/credentials/nats-3/data]

  # A /data with no name is a volume for each replica, and holds nothing that must last.
  control:
    <<: *service
    command: [slipway, serve, control, --listen, "0.0.0.0:7420"]
    environment:
      <<: *environment
      SLIPWAY_OIDC_CLIENT_SECRET:
    volumes: [control:/credentials/control:ro, /data]
    scale: 2
  gateway:
    <<: *service
    command: [slipway, serve, gateway, --listen, "0.0.0.0:7420"]
    volumes: [gateway:/credentials/gateway:ro, /data]
    scale: 2
  webhook:
    <<: *service
    command: [slipway, serve, webhook, --listen, "0.0.0.0:7420"]
    environment:
      <<: *environment
      SLIPWAY_GITHUB_WEBHOOK_SECRET:
    volumes: [webhook:/credentials/webhook:ro, /data]
  fetcher:
    <<: *sandboxing
    command: [slipway, serve, fetcher]
    environment:
      <<: *environment
      SLIPWAY_GITHUB_TOKEN:
    volumes: [fetcher:/credentials/fetcher:ro, /data]
  builder:
    <<: *sandboxing
    command: [slipway, serve, builder]
    volumes: [builder:/credentials/builder:ro, /data]
    scale: 2
  spawner:
    <<: *sandboxing
    command: [slipway, serve, spawner]
    volumes: [spawner:/credentials/spawner:ro, spawner-data:/data]

  proxy:
    <<: *confined
    image: ${NGINX_IMAGE:-nginx:1.28-alpine}
    user: "65534:65534"
    entrypoint: [nginx, -e, stderr, -c, /etc/nginx/nginx.conf]
    volumes: [./nginx.conf:/etc/nginx/nginx.conf:ro]
    ports: ["127.0.0.1:7420:7420"]

  prometheus:
    <<: *confined
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.size=2GB]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus-data:/prometheus]

  grafana:
    <<: *confined
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.1}
    depends_on:
      init: {condition: service_completed_successfully}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /credentials/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/slipway.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - grafana:/credentials/grafana:ro
      - grafana-data:/var/lib/grafana
      # Not the whole folder: Grafana logs an error for each of its other subfolders that is missing.
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  # Credentials
  authority:
  nats-1:
  nats-2:
  nats-3:
  control:
  webhook:
  fetcher:
  builder:
  spawner:
  gateway:
  grafana:
  # Data
  nats-1-data:
  nats-2-data:
  nats-3-data:
  spawner-data:
  prometheus-data:
  grafana-data:
