{{/*
Names do not depend on the release: there is one ledger in a cluster, and a
reinstall must find the objects that an uninstall kept.
*/}}

{{- define "volume-ledger.labels" -}}
app.kubernetes.io/name: volume-ledger
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" | quote }}
{{- end }}

{{/*
Annotations that stop Helm, Argo CD and Flux from deleting an object. Deleting
the CRDs would delete every intent, pause and record of a deletion, and a sidecar
that loses its role stops provisioning.
*/}}
{{- define "volume-ledger.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{- define "volume-ledger.exporterSelector" -}}
app.kubernetes.io/name: volume-ledger
app.kubernetes.io/component: exporter
{{- end }}

{{/*
The metadata of the exporter's namespaced objects. Takes the root context and extra labels.
*/}}
{{- define "volume-ledger.exporterMetadata" -}}
{{- $root := first . -}}
name: volume-ledger-exporter
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "volume-ledger.exporterLabels" . | nindent 2 }}
{{- end }}

{{/*
Takes the root context and extra labels, which override all but the selector labels.
*/}}
{{- define "volume-ledger.exporterLabels" -}}
{{- $selector := include "volume-ledger.exporterSelector" . | fromYaml -}}
{{- $standard := include "volume-ledger.labels" (first .) | fromYaml -}}
{{- toYaml (merge $selector (last . | default dict) $standard) -}}
{{- end }}

{{- define "volume-ledger.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/*
Not empty if one of the Prometheus operator's kinds is to be created. Takes the
root context, the kind, and its `enabled` value.
*/}}
{{- define "volume-ledger.monitoring" -}}
{{- $root := first . -}}
{{- $switch := last . | toString -}}
{{- $served := $root.Capabilities.APIVersions.Has (printf "monitoring.coreos.com/v1/%s" (index . 1)) -}}
{{- if and $root.Values.exporter.enabled (or (eq $switch "true") (and (eq $switch "auto") $served)) }}true{{ end -}}
{{- end }}
