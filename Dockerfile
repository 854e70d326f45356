# Built by `make image`, which cross-compiles the static binaries first.
FROM scratch
ARG TARGETOS
ARG TARGETARCH
LABEL org.opencontainers.image.title="Volume Ledger"

# Some drivers' charts name this path in the container's command.
COPY .bin/image/${TARGETOS}/${TARGETARCH}/ledger-provisioner /csi-provisioner
COPY .bin/image/${TARGETOS}/${TARGETARCH}/ledger-exporter /ledger-exporter

# No USER, as in the image this replaces: most drivers' sockets belong to root.
ENTRYPOINT ["/csi-provisioner"]
