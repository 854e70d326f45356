# What the sidecar needs beyond the role that a driver gives to csi-provisioner.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-ledger-sidecar
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
  annotations:
    {{- include "volume-ledger.keep" . | nindent 4 }}
rules:
  - apiGroups: [volumeledger.io]
    resources: [volumeprovisioningintents]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [volumeledger.io]
    resources: [volumeprovisioningintents/status]
    verbs: [update]
  - apiGroups: [volumeledger.io]
    resources: [volumedeletions]
    verbs: [get, list, create, delete]
  - apiGroups: [volumeledger.io]
    resources: [deletionpauses]
    verbs: [get, list, watch]
  # Events show at start-up which volumes got a PersistentVolume while no sidecar ran.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # Uncached reads before a call is repeated or a volume deleted.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattributesclasses]
    verbs: [get]
  # The UID of kube-system distinguishes this cluster's intents from imported ones.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
