# Every build except the race run uses this setting, so that they all share a build cache.
export CGO_ENABLED := 0

MODULE  := github.com/volume-ledger/volume-ledger
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS  = -X $(MODULE)/pkg/version.version=$(VERSION)
BUILD    = go build -ldflags '$(LDFLAGS)' -o .bin/
INSTALL := go run ./test/cmd/install-tools
# `make vet` does the vetting. Doing it here too would add minutes with an empty build cache.
GOTEST  := go test -vet=off

CONTROL_PLANE := etcd kube-apiserver kube-controller-manager kubectl helm
GENERATORS    := deepcopy-gen client-gen lister-gen informer-gen controller-gen crd-ref-docs helm-docs

API       := ./apis/ledger/v1alpha1
TEMPLATES := test/tools/docs
into = --go-header-file /dev/null --output-dir pkg/client/$(1) --output-pkg $(MODULE)/pkg/client/$(1)

# What `make image` and `make dist` build. An empty BUILDER means the first of buildah, podman and docker on PATH.
IMAGE            ?= localhost/volume-ledger
IMAGE_PLATFORMS  ?= linux/amd64,linux/arm64
PLUGIN_PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64
BUILDER          ?=
# Where the krew manifest says that the plugin's archives are.
DOWNLOAD_URL     ?= https://$(MODULE)/releases/download/$(VERSION)

# The release that `make upgrade` starts from.
PREVIOUS ?= 682d602

# Extra flags for go test, such as TESTFLAGS='-v -run TestClaimBinds'.
TESTFLAGS ?=

.DEFAULT_GOAL := help
.PHONY: bench help demo sandbox demo-parts build image dist tools generate test unit e2e crash chaos upgrade lint vet verify

help:
	@awk -F ':.*## ' '/^##@/ { print "\n" substr($$0, 5) } /^[a-z0-9-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

##@ Try it

demo: demo-parts ## On a local control plane, crash the sidecar during CreateVolume, and then undo a deleted claim
	@.bin/demo

sandbox: demo-parts ## Run the demo's set-up until Ctrl-C, and print its KUBECONFIG
	@.bin/demo --sandbox

demo-parts:
	$(INSTALL) $(CONTROL_PLANE)
	$(BUILD) ./cmd/... ./test/cmd/sample-driver ./test/demo

##@ Build

build: ## Build the programs and the sample driver into .bin
	$(BUILD) ./cmd/... ./test/cmd/sample-driver

image: ## Build the container image IMAGE:VERSION for IMAGE_PLATFORMS
	go run ./test/cmd/dist image --version '$(VERSION)' --platforms '$(IMAGE_PLATFORMS)' --image '$(IMAGE)' --builder '$(BUILDER)'

dist: ## Write the chart, the plugin for PLUGIN_PLATFORMS, its krew manifest and checksums to dist
	$(INSTALL) helm
	go run ./test/cmd/dist archives --version '$(VERSION)' --platforms '$(PLUGIN_PLATFORMS)' --download-url '$(DOWNLOAD_URL)'

tools: ## Install the programs that the tests run into .bin
	$(INSTALL) $(CONTROL_PLANE) kube-scheduler prometheus promtool

# helm-docs exits with 0 when it skips a chart, so its old output is removed first. Its strict
# mode does not recognize `# --` comments, so awk looks for values without a description.
generate: ## Regenerate deep copies, the CRDs, the client and the reference docs
	$(INSTALL) $(GENERATORS)
	.bin/deepcopy-gen --go-header-file /dev/null --output-file zz_generated.deepcopy.go $(API)
	.bin/controller-gen crd paths=./apis/... output:crd:dir=charts/volume-ledger/files
	rm -rf pkg/client/clientset pkg/client/listers pkg/client/informers
	.bin/client-gen $(call into,clientset) --input-base $(MODULE)/apis --input ledger/v1alpha1 --clientset-name versioned
	.bin/lister-gen $(call into,listers) $(API)
	.bin/informer-gen $(call into,informers) --versioned-clientset-package $(MODULE)/pkg/client/clientset/versioned --listers-package $(MODULE)/pkg/client/listers $(API)
	.bin/crd-ref-docs --log-level ERROR --source-path apis --config $(TEMPLATES)/crd-ref-docs.yaml \
		--renderer markdown --templates-dir $(TEMPLATES) --output-path docs/reference/api.md
	rm -f docs/reference/values.md
	.bin/helm-docs --log-level warning --chart-search-root charts --sort-values-order file \
		--template-files $(CURDIR)/$(TEMPLATES)/values.md.gotmpl --output-file ../../docs/reference/values.md
	awk '/\|  \|$$/ { print $$2 " needs a comment in values.yaml"; failed = 1 } END { exit failed }' docs/reference/values.md
	go run ./test/cmd/reference-docs

##@ Check

test: unit e2e ## Run the unit and end-to-end tests

# The race detector needs a build of its own of every dependency, which takes far longer than the tests do.
unit: ## Run the unit tests, with the race detector
	CGO_ENABLED=1 $(GOTEST) -race -gcflags='all=-N -l -dwarf=false' $(TESTFLAGS) ./apis/... ./pkg/... ./cmd/...

# -count=1 because go test's cache does not notice changes to the programs that these tests run.
e2e: tools build ## Run the end-to-end tests on a local control plane
	$(GOTEST) -count=1 -p 1 -timeout 20m $(TESTFLAGS) ./test/...

bench: tools build ## Measure the sidecar, and UPSTREAM_PROVISIONER if that is set; BENCHFLAGS=-h lists the choices
	go run ./test/bench $(BENCHFLAGS)

crash: tools build ## Stop the sidecar at every write and CSI call, in every kind of outage
	$(GOTEST) -count=1 -timeout 60m -v ./test/crash -all $(TESTFLAGS)

chaos: tools build ## Churn 5,000 claims through 200 kills and other faults
	$(GOTEST) -count=1 -timeout 30m -v ./test/chaos -claims 5000 -kills 200 $(TESTFLAGS)

upgrade: tools build ## Upgrade a cluster from the commit PREVIOUS, which must be in this clone
	rm -rf .bin/previous && mkdir .bin/previous
	git archive $(PREVIOUS) | tar -x -C .bin/previous
	$(MAKE) -C .bin/previous build VERSION=$(PREVIOUS)
	PREVIOUS_RELEASE=$(CURDIR)/.bin/previous $(GOTEST) -count=1 -v $(TESTFLAGS) ./test/restore -run TestUpgradeFromThePreviousRelease

# Each checkout has its own cache. The shared one would replay findings with another checkout's
# file names, which the exclusions in .golangci.yml do not match.
lint: ## Run the linters
	$(INSTALL) golangci-lint
	GOLANGCI_LINT_CACHE='$(CURDIR)/.bin/lint-cache' .bin/golangci-lint run ./...

vet: ## Run go vet
	go vet ./...

verify: ## Fail if generated files are out of date, or a go.mod is untidy
	go run ./test/cmd/check-drift $(MAKE) --no-print-directory generate
	go mod tidy -diff
	go -C test/tools mod tidy -diff
