{{- if .Values.exporter.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "volume-ledger.exporterMetadata" (list . dict) | nindent 2 }}
spec:
  selector:
    {{- include "volume-ledger.exporterSelector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.exporter.port }}
      targetPort: metrics
{{- end }}
