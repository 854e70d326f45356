{{- /*
The crd-ref-docs template of docs/reference/api.md. The built-in template leaves out
short names, columns, field selectors and CEL rules, and lists the kinds among the other types.
*/ -}}

{{- define "gvList" -}}
<!-- Written by `make generate` from the comments in apis/. DO NOT EDIT. -->

# API
{{ range $api := . }}
The API version is `{{ .GroupVersionString }}`. The kinds are:
{{ range .SortedKinds }}
- {{ markdownRenderTypeLink ($api.TypeForKind .) }}
{{- end }}
{{ range .SortedKinds }}
## {{ . }}
{{ template "type" $api.TypeForKind . }}{{ end }}
## Types
{{ range .SortedTypes }}{{ if and (markdownShouldRenderType .) (not .GVK) }}
### {{ .Name }}
{{ template "type" . }}{{ end }}{{ end }}{{ end }}
{{- end }}

{{- define "type" }}
{{ .Doc }}
{{ range index .Markers "kubebuilder:resource" }}
- Scope: {{ .Scope }}
{{- with .ShortName }}
- Short names: `{{ join "`, `" . }}`
{{- end }}
{{- with index $.Markers "kubebuilder:printcolumn" }}
- Columns: {{ range $i, $column := . }}{{ if $i }}, {{ end }}{{ .Name }}{{ if .Priority }} (with `-o wide`){{ end }}{{ end }}
{{- end }}
{{- with index $.Markers "kubebuilder:selectablefield" }}
- Field selectors: {{ range $i, $field := . }}{{ if $i }}, {{ end }}`{{ trimPrefix "." .JSONPath }}`{{ end }}
{{- end }}
{{ end }}
{{- if .Members }}
| Field | Type | Description | Validation |
|---|---|---|---|
{{ range .Members }}{{ if ne .Name "metadata" -}}
| `{{ .Name }}` | {{ markdownRenderType .Type }} | {{ template "cell" .Doc }} | {{ template "validation" . }} |
{{ end }}{{ end }}{{ end }}
{{- if .EnumValues }}
{{ range .EnumValues }}- `{{ .Name }}`{{ with .Doc }}: {{ template "cell" . }}{{ end }}
{{ end }}{{ end }}
{{- with index .Markers "kubebuilder:validation:XValidation" }}
The API server enforces these rules:

{{ range . }}- {{ .Message }}.
{{ end }}{{ end }}
{{- end }}

{{- define "cell" }}{{ trim . | replace "\n" " " }}{{ end }}

{{- define "validation" }}
{{- $rules := list (ternary "Optional" "Required" (not (empty (index .Markers "optional")))) }}
{{- with .Default }}{{ $rules = append $rules (print "Default: " .) }}{{ end }}
{{- range .Validation }}{{ if regexMatch "^(items:)?(Min|Max|Enum)" . }}{{ $rules = append $rules (replace "2.147483647e+09" "2147483647" .) }}{{ end }}{{ end }}
{{- /* A field inherits the rules of its type, which are listed with that type. */}}
{{- range index .Markers "kubebuilder:validation:XValidation" }}{{ if eq .Rule "self == oldSelf" }}{{ $rules = append $rules .Message }}{{ end }}{{ end }}
{{- join "; " $rules }}
{{- end }}
