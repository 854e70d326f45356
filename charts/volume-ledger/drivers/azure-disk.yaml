# Values for the azuredisk-csi-driver chart.
# Service account: csi-azuredisk-controller-sa
image:
  csiProvisioner:
    repository: registry.example.com/volume-ledger
    tag: "0.3.0"
