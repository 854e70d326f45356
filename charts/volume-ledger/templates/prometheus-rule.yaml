{{- $values := .Values.prometheusRule }}
{{- if include "volume-ledger.monitoring" (list . "PrometheusRule" $values.enabled) }}
{{- $group := first (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
  {{- $override := get ($values.overrides | default dict) $rule.alert | default dict }}
  {{- if dig "enabled" true $override }}
    {{- $rule = mergeOverwrite $rule (dict "labels" ($values.alertLabels | default dict)) (omit $override "enabled") }}
    {{- with $values.runbookURL }}
      {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
    {{- end }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "volume-ledger.exporterMetadata" (list . $values.labels) | nindent 2 }}
spec:
  groups:
    {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
