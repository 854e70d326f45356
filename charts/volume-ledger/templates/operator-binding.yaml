{{- if (.Values.operators).subjects }}
{{- range $name, $role := dict "volume-ledger-operator" "volume-ledger-operator" "volume-ledger-operator-viewer" "volume-ledger-viewer" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "volume-ledger.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  {{- toYaml $.Values.operators.subjects | nindent 2 }}
{{- end }}
{{- end }}
