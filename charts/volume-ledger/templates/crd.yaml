{{- /* A template and not a file in crds/, which Helm never upgrades. */ -}}
{{- $crd := .Files.Get "files/volumeledger.io_volumeprovisioningintents.yaml" | fromYaml -}}
{{- $_ := set $crd.metadata "labels" (include "volume-ledger.labels" . | fromYaml) -}}
{{- $_ = set $crd.metadata "annotations" (merge (include "volume-ledger.keep" . | fromYaml) $crd.metadata.annotations) -}}
{{ toYaml $crd }}
