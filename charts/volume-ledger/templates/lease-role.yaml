# Bound only in the sidecars' own namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-ledger-lease
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
  annotations:
    {{- include "volume-ledger.keep" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
