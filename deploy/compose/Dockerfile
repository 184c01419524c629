# Built from the repository's root. The second image must be Debian 12 or newer, with Node.
ARG GO_IMAGE=golang:1.26-trixie
ARG NODE_IMAGE=node:22-trixie-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOWORK=off
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY pkg pkg
COPY services services
RUN go build -ldflags='-s -w' -o /out/ ./cmd/slipway github.com/nats-io/nats-server/v2

FROM ${NODE_IMAGE}
# g++ and make are for native addons, and curl for the health checks.
RUN apt-get update && \
    apt-get install -y --no-install-recommends bubblewrap ca-certificates curl g++ git make python3 python3-pip python3-venv && \
    rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it covers.
RUN useradd --no-log-init --no-create-home --home-dir /data --uid 7420 --user-group slipway && \
    install -d /cgroup2 /credentials && cd /credentials && \
    install -d -o slipway -g slipway -m 700 /data authority control webhook fetcher builder spawner gateway \
      nats-1 nats-1/data nats-2 nats-2/data nats-3 nats-3/data && \
    install -d -o slipway -g slipway grafana
COPY --from=build /usr/local/go /usr/local/go
COPY --from=build /out/ /usr/local/bin/
COPY deploy/compose/bin/ /usr/local/bin/
ENV PATH=$PATH:/usr/local/go/bin HOME=/data SLIPWAY_DATA=/data
USER 7420:7420
ENTRYPOINT []
CMD ["slipway", "--help"]
