{{- if .Values.exporter.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-ledger-exporter
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: volume-ledger-exporter
subjects:
  - kind: ServiceAccount
    namespace: {{ .Release.Namespace | quote }}
    name: volume-ledger-exporter
{{- end }}
