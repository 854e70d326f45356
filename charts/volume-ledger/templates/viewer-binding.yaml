{{- if .Values.viewers.subjects }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-ledger-viewer
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: volume-ledger-viewer
subjects:
  {{- toYaml .Values.viewers.subjects | nindent 2 }}
{{- end }}
