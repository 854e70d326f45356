{{- if .Values.exporter.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "volume-ledger.exporterMetadata" (list . dict) | nindent 2 }}
{{- end }}
