# Values for the ceph-csi-rbd and ceph-csi-cephfs charts.
# Service account: ceph-csi-rbd-provisioner or ceph-csi-cephfs-provisioner, if the release is named like the chart
provisioner:
  provisioner:
    image:
      repository: registry.example.com/volume-ledger
      tag: "0.3.0"
