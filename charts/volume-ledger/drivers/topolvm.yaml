# Values for the topolvm chart.
# Service account: topolvm-controller, if the release is named topolvm
image:
  csi:
    csiProvisioner: registry.example.com/volume-ledger:0.3.0
