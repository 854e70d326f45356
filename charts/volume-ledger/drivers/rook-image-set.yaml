# An image set for single drivers of Rook's Ceph CSI operator. It is merged over
# Rook's own, so the other images and the other drivers stay as they are.
# Apply it with kubectl, then point a driver at it with rook-drivers.yaml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: volume-ledger-image-set
  namespace: rook-ceph
data:
  provisioner: registry.example.com/volume-ledger:0.3.0
