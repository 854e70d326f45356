package preflight

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// definition is the part of an OpenAPI schema that decides whether a value is kept.
type definition struct {
	Type       string                `json:"type"`
	Properties map[string]definition `json:"properties"`
	Required   []string              `json:"required"`
	Items      *definition           `json:"items"`
	Values     *definition           `json:"additionalProperties"`
	Enum       []string              `json:"enum"`
	MaxLength  *int                  `json:"maxLength"`
	Selectable []selectableField     `json:"x-kubernetes-selectable-fields"`
}

type selectableField struct {
	Path string `json:"fieldPath"`
}

var selectableFields = []string{
	v1alpha1.FieldDriver, v1alpha1.FieldClaimNamespace, v1alpha1.FieldClaimUID, v1alpha1.FieldSourceUID,
	v1alpha1.FieldVolumeHandle, v1alpha1.FieldPhase, v1alpha1.FieldReason,
}

// enums lists the values of each enumerated field, which reflection cannot find.
// A test holds it to the chart's CRD.
var enums = map[string][]string{
	"spec.origin":        {"Provisioned", "Adopted", "Superseded", "Audit"},
	"spec.reclaimPolicy": {"Delete", "Retain", "Recycle"},
	"spec.orphanPolicy":  {"Delete", "Hold"},
	"spec.dataSharing":   {"Always", "ByClaimName"},
	"spec.source.kind":   {"PersistentVolumeClaim", "VolumeSnapshot"},
	"spec.request.accessModes": {
		"SINGLE_NODE_WRITER", "SINGLE_NODE_READER_ONLY", "MULTI_NODE_READER_ONLY", "MULTI_NODE_SINGLE_WRITER",
		"MULTI_NODE_MULTI_WRITER", "SINGLE_NODE_SINGLE_WRITER", "SINGLE_NODE_MULTI_WRITER",
	},
	"spec.template.volumeMode":       {"Filesystem", "Block"},
	"spec.volume.defect":             {"TooSmall", "SourceIgnored", "Malformed"},
	"spec.heldAs":                    {"Stale", "SharedData", "PersistentVolumeLost", "PolicyHold", "RetainPolicy"},
	"spec.order.action":              {"Delete", "Retry", "Restore"},
	"spec.order.restore.accessModes": {"ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"},
	"spec.order.restore.volumeMode":  {"Filesystem", "Block"},
	"status.phase":                   {"Pending", "Bound", "Orphaned", "Retained"},
	"status.conditions.status":       {"True", "False", "Unknown"},
	"status.refusedOrder.action":     {"Delete", "Retry", "Restore"},
}

// lengths lists the fields whose text the sidecar bounds by itself.
var lengths = map[string]int{
	"spec.volumeHandle":           v1alpha1.MaxHandleLength,
	"status.message":              v1alpha1.MaxMessageLength,
	"status.firstError.message":   v1alpha1.MaxMessageLength,
	"status.lastError.message":    v1alpha1.MaxMessageLength,
	"status.refusedOrder.message": v1alpha1.MaxMessageLength,
}

// schemaFlaws says how a schema falls short of this release's Go types. Each
// flaw completes a sentence that begins with "it".
func schemaFlaws(root definition) []string {
	flaws := slices.Concat(
		fieldFlaws(root, "spec", "spec", reflect.TypeFor[v1alpha1.IntentSpec]()),
		fieldFlaws(root, "status", "status", reflect.TypeFor[v1alpha1.IntentStatus]()),
	)
	for _, field := range selectableFields {
		if !slices.Contains(root.Selectable, selectableField{field}) {
			flaws = append(flaws, "cannot select by "+field)
		}
	}
	return flaws
}

func fieldFlaws(parent definition, name, path string, t reflect.Type) []string {
	field, found := parent.Properties[name]
	if !found {
		return []string{"lacks the field " + path}
	}
	return valueFlaws(&field, path, t)
}

var openAPITypes = map[reflect.Kind]string{
	reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array",
	reflect.String: "string", reflect.Bool: "boolean", reflect.Int32: "integer", reflect.Int64: "integer",
}

func valueFlaws(s *definition, path string, t reflect.Type) []string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil // Times and quantities are scalars on the wire.
	}
	if s == nil || s.Type != openAPITypes[t.Kind()] {
		return []string{"has another type for " + path}
	}
	switch t.Kind() {
	case reflect.Struct:
		return objectFlaws(*s, path, t)
	case reflect.Slice:
		return valueFlaws(s.Items, path, t.Elem())
	case reflect.Map:
		return valueFlaws(s.Values, path, t.Elem())
	default:
		return scalarFlaws(*s, path)
	}
}

func objectFlaws(s definition, path string, t reflect.Type) []string {
	var flaws, alwaysWritten []string
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		flaws = append(flaws, fieldFlaws(s, name, path+"."+name, field.Type)...)
		if options == "" {
			alwaysWritten = append(alwaysWritten, name)
		}
	}
	for _, name := range s.Required {
		if !slices.Contains(alwaysWritten, name) {
			flaws = append(flaws, "requires "+path+"."+name)
		}
	}
	return flaws
}

func scalarFlaws(s definition, path string) []string {
	var flaws []string
	if len(s.Enum) > 0 {
		values, enumerated := enums[path]
		if !enumerated {
			flaws = append(flaws, "restricts the values of "+path)
		}
		for _, value := range values {
			if !slices.Contains(s.Enum, value) {
				flaws = append(flaws, fmt.Sprintf("rejects %s in %s", value, path))
			}
		}
	}
	if s.MaxLength != nil && *s.MaxLength < lengths[path] {
		flaws = append(flaws, fmt.Sprintf("limits %s to %d characters", path, *s.MaxLength))
	}
	return flaws
}
