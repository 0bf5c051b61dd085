BIN     := bin
PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

MODULE   := github.com/reins/reins
PROGRAMS := ./services/cmd/reins ./gateway/cmd/reins-gateway ./nodehost/cmd/reins-node ./approver/cmd/reins-approver
# Without gRPC's debug pages no template is linked, so the linker can drop unused methods.
GOBUILD  := CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -ldflags '-s -w -X $(MODULE)/services/version.release=$(VERSION)'

# Containers on macOS run a Linux host.
GUEST := $(if $(filter darwin,$(shell go env GOOS)),$(BIN)/reins-node-linux)

# The race detector needs a C compiler, which `make test` does not.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

IMAGE ?= localhost/reins:dev
ARCH  ?= $(shell go env GOARCH)

DIST      := dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: build install dist released image test test-dist test-postgres test-k8s test-long fuzz lint generate cross bench soak

build:
	$(GOBUILD) -o $(BIN)/ $(PROGRAMS)
	$(if $(GUEST),GOOS=linux $(GOBUILD) -o $(GUEST) ./nodehost/cmd/reins-node)

install: build
	install -d $(DESTDIR)$(PREFIX)/bin
	install $(addprefix $(BIN)/,$(notdir $(PROGRAMS))) $(GUEST) $(DESTDIR)$(PREFIX)/bin

# Archives, Debian packages and their checksums.
dist:
	MAKE='$(MAKE)' deploy/dist/build '$(DIST)' '$(VERSION)' $(PLATFORMS)

# Records what later releases must stay compatible with: the protos, and this build's stored state.
released:
	$(if $(NAME),,$(error give the release's number, as in NAME=0.2.0))
	buf build --exclude-source-info -o proto/released.binpb
	go test -count=1 ./deploy/e2e -run '^TestStateOfEachRelease$$' -record-release '$(NAME)'

# Needs no Docker daemon. BASE names a base image or its tarball, and PUSH=1 pushes in place of writing bin/reins-image.tar.
image:
	GOOS=linux GOARCH=$(ARCH) $(GOBUILD) -o bin/linux-$(ARCH)/ $(PROGRAMS)
	go run ./deploy/image/cmd/mkimage -bin bin/linux-$(ARCH) -tag '$(IMAGE)' -base '$(BASE)' $(if $(PUSH),-push) $(IMAGEFLAGS)

# End-to-end tests build the programs themselves, which Go's test cache can't see.
test:
	go test $(RACE) -count=1 $(TESTFLAGS) ./...

# Installs from the archive, from the Debian package and with go install, as a new user.
test-dist:
	go test -tags dist -count=1 -timeout 30m $(TESTFLAGS) ./deploy/dist

# The tests that store anything, on PostgreSQL in place of SQLite.
test-postgres:
	REINS_TEST_POSTGRES=1 go test -count=1 $(TESTFLAGS) ./services/store/... ./gateway/... ./approver/... ./deploy/e2e

# Installs the chart in the cluster of $KUBECONFIG. K8S_LOAD is a command that loads an image's tarball into it.
test-k8s:
	go test -tags k8s -count=1 -timeout 60m -v $(TESTFLAGS) ./deploy/k8s

# Takes over ten minutes, and needs root.
test-long:
	go test -tags long -count=1 -timeout 20m -v -run '^TestLong' $(TESTFLAGS) ./deploy/e2e

# Go fuzzes one target at a time. FUZZ is a pattern for the names of those to run.
FUZZTIME ?= 30s
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' . | sed 's,/[^/]*:func , ,' | grep -E '$(or $(FUZZ),.)' | sort | while read -r package target; do \
		echo "$$package $$target"; go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $(TESTFLAGS) "$$package" || exit; \
	done

lint:
	go vet ./...
	golangci-lint run
	buf lint
	buf breaking --exclude-imports --against proto/released.binpb
	buf format --diff --exit-code

generate:
	buf format --write
	buf generate

cross:
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go build ./...
	GOOS=windows GOARCH=amd64 CGO_ENABLED=0 go build ./...

bench: build
	go run ./deploy/bench -bin bin $(BENCHFLAGS)

# See docs/reliability.md. Needs Linux and bubblewrap.
soak: build
	go run ./deploy/soak -bin bin $(SOAKFLAGS)
