GOLANGCI_VERSION := 2.15.0
# The one on PATH if it is that version, else a copy under bin/.
GOLANGCI = $(if $(findstring version $(GOLANGCI_VERSION) ,$(shell golangci-lint version 2>/dev/null)),golangci-lint,bin/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint)
NFPM_VERSION := 2.45.2
NFPM := bin/nfpm-$(NFPM_VERSION)/nfpm

TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist

# Property tests try the same cases on every run; set another seed to explore.
export RAPID_SEED ?= 1

# The compiler spends a quarter of its time on collecting garbage and on debugging information, which stack traces do
# not need. Exported, so that what the tests compile shares one cache with the build.
export GOFLAGS := $(shell go env GOFLAGS) '-toolexec=env GOGC=400 GOMEMLIMIT=2GiB' -gcflags=all=-dwarf=false -ldflags=-w

# The race detector watches all of our code, but not these dependencies, which it slows the most.
# With intrinsics off it still sees their atomic operations, and so reports no race that they prevent.
UNWATCHED := github.com/nats-io/nats-server/... github.com/minio/highwayhash github.com/klauspost/compress/... \
	mvdan.cc/sh/... compress/flate regexp/... crypto/internal/fips140/bigmod
# Modules' code is not inlined, which takes longer to do than it saves in a test.
RACE := -race '-gcflags=github.com/...=-dwarf=false -l' '-gcflags=google.golang.org/...=-dwarf=false -l' \
	$(foreach p,$(UNWATCHED),'-gcflags=$(p)=-dwarf=false -race=false -d=ssa/intrinsics/off')

.PHONY: build setup run package docs test test-cluster test-faults test-containers race-build conformance node22 \
	lint lint-go lint-generated lint-examples bench soak clean

# Outside the workspace, so that the tests' dependencies cannot change the product's.
build:
	GOWORK=off CGO_ENABLED=0 go build -o bin/slipway ./cmd/slipway

setup: build
	bin/slipway doctor --fix

run: setup
	LOG_LEVEL=$${LOG_LEVEL:-warn} bin/slipway up --deploy ./examples/hello

# For example: make package TARGETS=linux/amd64 VERSION=1.2.3
package: $(NFPM)
	NFPM="$(CURDIR)/$(NFPM)" packaging/build "$(DIST)" $(TARGETS)

$(NFPM):
	GOBIN="$(CURDIR)/$(@D)" CGO_ENABLED=0 go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

# Writes docs/cli.md and docs/settings.md.
docs:
	UPDATE_DOCS=1 go test -count=1 -vet=off -run TestTheReferencesAreCurrent ./cmd/slipway

# "work" is every package of every module in go.work. Results are not cached,
# because tests depend on programs that Go does not track. Many of them mostly wait.
# Vetting is part of lint.
# The longest start first, and compiling goes on while setup waits for downloads.
test:
	$(MAKE) --no-print-directory -j3 setup node22 race-build $(NFPM)
	GORACE=atexit_sleep_ms=0 go test $(RACE) -count=1 -vet=off -p 3 -parallel 3 ./e2e ./services/builder ./services/... work

# The end-to-end tests, with each service in processes of its own around three NATS servers.
test-cluster: setup node22
	TEST_CLUSTER=1 go test -count=1 -timeout 60m -parallel 2 ./e2e

# FAULT_SEED chooses other faults.
test-faults: setup
	FAULTS=$${FAULTS:-200} go test -count=1 -v -timeout 60m -run '^TestFaults$$' ./e2e

# Needs a Docker engine; see docs/compose.md.
test-containers:
	go test -tags containers -count=1 -v -timeout 30m ./containers

race-build:
	go build $(RACE) ./pkg/...

# Part of `make test`; alone, it prints the scores.
conformance: setup node22
	go test -count=1 -v -run Conformance ./e2e

# The conformance suite needs Node 22. Without it or micromamba, its test is skipped.
node22:
	@if [ -x bin/node22/bin/node ] || node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then :; \
	elif command -v micromamba >/dev/null; then micromamba create -q -y -p "$(CURDIR)/bin/node22" -c conda-forge nodejs=22; \
	else echo "SKIPPED: the conformance suite; install Node 22 or newer, or micromamba" >&2; fi

lint: lint-go lint-generated lint-examples

lint-go:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags containers work
	command -v $(GOLANGCI) >/dev/null || GOBIN="$(CURDIR)/$(dir $(GOLANGCI))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)
	$(GOLANGCI) run --build-tags containers $(addsuffix ...,$(dir $(wildcard ./go.mod ./*/go.mod)))
	for os in darwin windows; do GOOS=$$os go build work && GOOS=$$os go vet work || exit 1; done

# In a copy, so that it changes nothing.
lint-generated:
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && mkdir "$$copy/pkg" && cp go.mod go.sum "$$copy" && \
		cp -R pkg/dashboard "$$copy/pkg" && rm "$$copy"/pkg/dashboard/*_templ.go && GOWORK=off go generate -C "$$copy" ./pkg/dashboard && \
		{ diff -rq pkg/dashboard "$$copy/pkg/dashboard" || { echo "run go generate ./pkg/dashboard"; exit 1; }; }

# In a copy, so that the example stays as a user would push it.
lint-examples:
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp -R examples/hello/. "$$copy" && cd "$$copy" && \
		npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error && node_modules/.bin/tsc --noEmit

# For example: make bench BENCH='-rows gateway -rounds 9'
bench: setup
	go run ./bench $(BENCH)

# For example: make soak SOAK=5m
SOAK ?= 20m
soak: setup
	go run ./bench -soak $(SOAK)

clean:
	rm -rf bin dist
