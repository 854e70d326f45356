# Allows `kubectl get` of the ledger's kinds, and the plugin's status, explain and history.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-ledger-viewer
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
rules:
  - apiGroups: [volumeledger.io]
    resources: [volumeprovisioningintents, volumedeletions, deletionpauses]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  # To detect that a node with its own sidecar has been deleted.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
