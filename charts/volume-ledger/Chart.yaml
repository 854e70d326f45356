apiVersion: v2
name: volume-ledger
description: The CRDs, roles, exporter and alerts of Volume Ledger, a CSI provisioner sidecar that does not leak volumes
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.31.0-0"
keywords: [csi, storage, provisioner]
