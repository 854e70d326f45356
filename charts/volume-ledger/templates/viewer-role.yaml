# Enough for `kubectl get volumeintents,volumedeletions`, and for the plugin's status and explain.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-ledger-viewer
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
rules:
  - apiGroups: [volumeledger.io]
    resources: [volumeprovisioningintents, volumedeletions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
