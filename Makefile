# RACE=-race turns on the race detector, in the tests and in the binary under test.
RACE ?=
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= gateway:dev
# RUN narrows test, e2e or bench to the tests whose names match.
RUN ?= .
# JOBS is how many end-to-end tests run at a time.
JOBS ?= 2

.PHONY: build test lint e2e conformance conformance-suite bench profile manifests image release

build:
	scripts/build-binary bin/gateway $(VERSION)

# The integration tests take longest, and mostly wait. So they go first and four at a time, unless the race detector
# already keeps the cores busy.
test:
	go test $(or $(RACE),-parallel 4) -pgo=off -run '$(RUN)' $(if $(RACE),,./test/integration) ./...

# The linter's cache holds paths, so checkouts cannot share one.
lint:
	scripts/install-tools lint
	GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache GOFLAGS="$$(go env GOFLAGS) -pgo=off" .tools/bin/golangci-lint run
	go vet -pgo=off -tags e2e,bench ./...

bin/e2e/released: scripts/build-released
	scripts/build-released $@

e2e: bin/e2e/released
	scripts/install-tools e2e
	go build $(RACE) -pgo=off -o bin/e2e/gateway ./cmd/gateway
	go test $(RACE) -tags e2e -c -o bin/e2e/tests ./test/e2e
	scripts/run-side-by-side bin/e2e/tests test/e2e '$(RUN)' $(JOBS)
	go test -count=1 -tags e2e -timeout 15m -run '$(RUN)' ./test/release

# SUITE_FLAGS go to Gateway API's suite, such as --run-test=HTTPRouteWeight. Its log and report are in bin/conformance.
conformance: conformance-suite
	scripts/install-tools e2e
	go build $(RACE) -pgo=off -o bin/e2e/gateway ./cmd/gateway
	go test $(RACE) -count=1 -v -tags e2e -timeout 20m -exec $(CURDIR)/scripts/in-namespace ./test/conformance

conformance-suite:
	cd test/conformance/suite && go test -c -vet=off -o $(CURDIR)/bin/conformance/suite .
	cd test/conformance/suite && go build -o $(CURDIR)/bin/conformance/ sigs.k8s.io/gateway-api/conformance/echo-basic

bench: build
	scripts/install-tools e2e bench
	go test -tags bench -timeout 80m -run '^$$' -bench '$(RUN)' -benchtime 1x -exec $(CURDIR)/scripts/in-namespace ./bench

# Renews the profile that guides the compiler. Tests do without it, as it has every package compiled again.
profile:
	$(MAKE) bench RUN=Profile
	install -m 0644 bin/cpu.pprof cmd/gateway/default.pgo

manifests:
	scripts/install-tools helm
	scripts/render-manifests >deploy/manifests/gateway.yaml

image:
	scripts/build-image $(IMAGE) $(VERSION)

release:
	scripts/build-release dist $(VERSION)
