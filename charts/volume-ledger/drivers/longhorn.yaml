# Values for the longhorn chart.
# Service account: longhorn-service-account
# global.imageRegistry and privateRegistry.registryUrl override this registry. With either, push the image there.
image:
  csi:
    provisioner:
      registry: registry.example.com
      repository: volume-ledger
      tag: "0.3.0"
