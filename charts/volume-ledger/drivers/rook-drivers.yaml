# Values for the ceph-csi-drivers chart, on top of Rook's. Apply rook-image-set.yaml first.
# Service account: rook-ceph-rbd-csi-ceph-com-ctrlplugin-sa
#
# Where Rook was installed from manifests, the account is ceph-csi-rbd-ctrlplugin-sa, and this does the same:
#   kubectl -n rook-ceph patch drivers.csi.ceph.io rook-ceph.rbd.csi.ceph.com --type merge \
#     -p '{"spec":{"imageSet":{"name":"volume-ledger-image-set"}}}'
drivers:
  rbd:
    imageSet:
      name: volume-ledger-image-set
