{{- /* Rendered even with no subjects. Helm never deletes this binding, so omitting it would leave the last account with the role. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-ledger-sidecar
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
  annotations:
    {{- include "volume-ledger.keep" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: volume-ledger-sidecar
subjects:
  {{- range .Values.sidecars.serviceAccounts }}
  - kind: ServiceAccount
    namespace: {{ .namespace | quote }}
    name: {{ .name | quote }}
  {{- else }} []
  {{- end }}
