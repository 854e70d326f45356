# Values for the csi-driver-nfs chart.
# Service account: csi-nfs-controller-sa
image:
  csiProvisioner:
    repository: registry.example.com/volume-ledger
    tag: "0.3.0"
