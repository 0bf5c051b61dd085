# From the repository's top: docker build -f deploy/image/Dockerfile -t localhost/reins:dev .
# `make image` builds its like without Docker.
ARG BUILDER=golang:1.27
ARG BASE=alpine:3.22

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION=${VERSION} \
 && mkdir -p /owned/var/lib/reins /owned/home/reins /owned/workspace /owned/identities/gateway /owned/identities/approver /owned/identities/host

FROM ${BASE}
COPY --from=build /src/bin/reins /src/bin/reins-gateway /src/bin/reins-node /src/bin/reins-approver /usr/local/bin/
COPY --from=build --chown=65532:65532 /owned/var/lib/reins /var/lib/reins
COPY --from=build --chown=65532:65532 /owned/home/reins /home/reins
COPY --from=build --chown=65532:65532 /owned/workspace /workspace
COPY --from=build --chown=65532:65532 /owned/identities /identities
ENV HOME=/home/reins REINS_HOME=/var/lib/reins/state REINS_SUPERVISED=1
USER 65532:65532
WORKDIR /home/reins
ENTRYPOINT []
CMD ["reins", "--help"]
