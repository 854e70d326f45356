{{- $accounts := dict }}
{{- range .Values.sidecars.serviceAccounts }}
{{- $_ := set $accounts .namespace (append (get $accounts .namespace | default list) .name) }}
{{- end }}
{{- range $namespace, $names := $accounts }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volume-ledger-lease
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "volume-ledger.labels" $ | nindent 4 }}
  annotations:
    {{- include "volume-ledger.keep" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: volume-ledger-lease
subjects:
  {{- range $names }}
  - kind: ServiceAccount
    namespace: {{ $namespace | quote }}
    name: {{ . | quote }}
  {{- end }}
{{- end }}
