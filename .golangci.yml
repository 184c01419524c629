version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
  settings:
    depguard:
      rules:
        pkg:
          files: ["${base-path}/pkg/**"]
          deny:
            - pkg: github.com/slipway-mcp/slipway/services
              desc: pkg/ is what services share, so it imports none of them
        webhook:
          files: ["${base-path}/services/webhook/**", "!$test"]
          list-mode: lax
          allow: [github.com/slipway-mcp/slipway/services/webhook]
          deny: &other-services
            - pkg: github.com/slipway-mcp/slipway/services
              desc: no service imports another; talk over NATS, or move what they share to pkg/
        control:
          files: ["${base-path}/services/control/**", "!$test"]
          list-mode: lax
          allow: [github.com/slipway-mcp/slipway/services/control]
          deny: *other-services
        fetcher:
          files: ["${base-path}/services/fetcher/**", "!$test"]
          list-mode: lax
          allow: [github.com/slipway-mcp/slipway/services/fetcher]
          deny: *other-services
        builder:
          files: ["${base-path}/services/builder/**", "!$test"]
          list-mode: lax
          allow: [github.com/slipway-mcp/slipway/services/builder]
          deny: *other-services
        spawner:
          files: ["${base-path}/services/spawner/**", "!$test"]
          list-mode: lax
          allow: [github.com/slipway-mcp/slipway/services/spawner]
          deny: *other-services
        gateway:
          files: ["${base-path}/services/gateway/**", "!$test"]
          list-mode: lax
          allow: [github.com/slipway-mcp/slipway/services/gateway]
          deny: *other-services
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
