# A strategic merge patch for a Deployment, StatefulSet or DaemonSet:
#   kubectl -n NAMESPACE patch deployment NAME --patch-file manifest-patch.yaml
# Check the container's name first: under any other name, this adds a second provisioner.
spec:
  template:
    spec:
      containers:
        - name: csi-provisioner
          image: registry.example.com/volume-ledger:0.3.0
