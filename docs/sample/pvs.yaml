# An invented cluster, as `kubectl get pv -o yaml` prints it. disks.json is its account.
apiVersion: v1
items:
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2025-03-04T09:12:40Z"
    name: pvc-0c5c7fd0-a6a3-4450-a513-270e269e0d37
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 200Gi
    claimRef:
      name: data-postgres-0
      namespace: shop
      uid: 0c5c7fd0-a6a3-4450-a513-270e269e0d37
    csi:
      driver: ebs.csi.aws.com
      volumeHandle: vol-0f2a74de452e6b438
    persistentVolumeReclaimPolicy: Delete
    storageClassName: standard
  status:
    lastPhaseTransitionTime: "2025-03-04T09:12:40Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2025-03-04T09:13:02Z"
    name: pvc-e8e25d94-0ed9-4475-9531-985d5d9dc9f8
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 20Gi
    claimRef:
      name: data-redis-0
      namespace: shop
      uid: e8e25d94-0ed9-4475-9531-985d5d9dc9f8
    csi:
      driver: ebs.csi.aws.com
      volumeHandle: vol-01818e811892f902b
    persistentVolumeReclaimPolicy: Delete
    storageClassName: standard
  status:
    lastPhaseTransitionTime: "2025-03-04T09:13:02Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2025-06-17T14:02:11Z"
    name: pvc-3d9c1724-11e2-4b8f-ab0d-549b6f03675a
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 500Gi
    claimRef:
      name: data-elastic-2
      namespace: search
      uid: 3d9c1724-11e2-4b8f-ab0d-549b6f03675a
    csi:
      driver: ebs.csi.aws.com
      volumeHandle: vol-01600a35a099950d8
    persistentVolumeReclaimPolicy: Delete
    storageClassName: standard
  status:
    lastPhaseTransitionTime: "2025-06-17T14:02:11Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2024-11-21T16:40:05Z"
    name: pvc-90c192cf-d3ac-44af-8f21-ddb66cad4a26
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1000Gi
    claimRef:
      name: warehouse
      namespace: analytics
      uid: 90c192cf-d3ac-44af-8f21-ddb66cad4a26
    csi:
      driver: ebs.csi.aws.com
      volumeHandle: vol-08d116ece1738f7d9
    persistentVolumeReclaimPolicy: Retain
    storageClassName: archive
  status:
    lastPhaseTransitionTime: "2026-04-02T10:15:00Z"
    phase: Released
kind: List
metadata:
  resourceVersion: ""
