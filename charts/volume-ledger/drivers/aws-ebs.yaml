# Values for the aws-ebs-csi-driver chart.
# Service account: ebs-csi-controller-sa
# If you set image.containerRegistry, it is put in front of this repository too.
sidecars:
  provisioner:
    image:
      repository: registry.example.com/volume-ledger
      tag: "0.3.0"
