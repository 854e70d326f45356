{{- $exporter := .Values.exporter }}
{{- if $exporter.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "volume-ledger.exporterMetadata" (list . dict) | nindent 2 }}
spec:
  replicas: {{ $exporter.replicas }}
  selector:
    matchLabels:
      {{- include "volume-ledger.exporterSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "volume-ledger.exporterLabels" (list . $exporter.podLabels) | nindent 8 }}
      {{- with $exporter.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: volume-ledger-exporter
      {{- $optional := dict
        "imagePullSecrets" .Values.image.pullSecrets
        "securityContext" $exporter.podSecurityContext
        "nodeSelector" $exporter.nodeSelector
        "tolerations" $exporter.tolerations
        "affinity" $exporter.affinity
        "priorityClassName" $exporter.priorityClassName }}
      {{- range $field, $value := $optional }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: exporter
          image: {{ include "volume-ledger.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/ledger-exporter]
          args:
            - --http-endpoint=:{{ $exporter.port }}
            {{- with $exporter.drivers }}
            - --drivers={{ join "," . }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ $exporter.port }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            timeoutSeconds: 5
          {{- with $exporter.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
