{{- if .Values.exporter.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-ledger-exporter
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
rules:
  - apiGroups: [volumeledger.io]
    resources: [volumeprovisioningintents, volumedeletions, deletionpauses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
{{- end }}
