{{- if and .Values.exporter.enabled .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: volume-ledger-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "volume-ledger.exporterLabels" (list . .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  volume-ledger.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
