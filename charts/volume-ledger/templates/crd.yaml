{{- /* The CRDs are templates because Helm never upgrades files in crds/. */ -}}
{{- range $path, $_ := .Files.Glob "files/volumeledger.io_*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "volume-ledger.labels" $ | fromYaml) }}
{{- $_ = set $crd.metadata "annotations" (merge (include "volume-ledger.keep" $ | fromYaml) $crd.metadata.annotations) }}
---
{{ toYaml $crd }}
{{- end }}
