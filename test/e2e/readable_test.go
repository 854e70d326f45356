package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// spellings are values for a kind of field. The CRD must accept the usual ones, and may accept the odd.
type spellings struct{ usual, odd []any }

var (
	times = spellings{
		usual: []any{"2026-01-05T10:00:00Z", "2026-01-05T10:00:00.123Z", "2026-01-05T10:00:00.123456+05:30"},
		odd: []any{
			"2026-01-05T10:00:00.123456789Z", "2026-01-05T10:00:00.1234567890123Z", "2026-01-05t10:00:00z", "2026-01-05T10:00:00,5Z",
			"2026-01-05T10:00:00x5Z", "2026-01-05T10:00:00+99:99", "2026-01-05T10:00:00Ztea", "0000-01-01T00:00:00Z",
			"2026-02-30T10:00:00Z", "2026-01-05T23:59:60Z", "2026-01-05T10:00:00", "2026-01-05", "",
		},
	}
	quantities = spellings{
		usual: []any{"10Gi", "1.5T", "1Ei", "1e9", "100m", int64(1 << 40)},
		odd: []any{
			"1e1.5", "1e.5", "1e5.", "1e999999999", "1e-999999999", "1E99999999999999999999", "1e-99", "-1", "+.5E", "1.Ki",
			"9999999999999999999999Ei", strings.Repeat("9", 100_000), 1e15, 1e30, 1.5, "",
		},
	}
	integers = spellings{
		usual: []any{int64(1)},
		odd:   []any{int64(math.MaxInt32 + 1), int64(math.MinInt32 - 1), int64(math.MaxInt64), json.Number("1.0"), json.Number("1e3"), 1e19, 1e30, 1.5},
	}
)

// example returns a value that has every field of a schema, and gives the JSON pointer
// of each that has spellings. Any other string is a letter, which a field that is parsed
// in some new way, such as a duration, would fail to be read with.
func example(schema apiextensionsv1.JSONSchemaProps, path string, leaves map[string]spellings) any {
	switch {
	case schema.Format == "date-time":
		leaves[path] = times
	case schema.XIntOrString:
		leaves[path] = quantities
	case schema.Type == "integer":
		leaves[path] = integers
	case len(schema.Enum) > 0:
		return strings.Trim(string(schema.Enum[len(schema.Enum)-1].Raw), `"`)
	case schema.Type == "boolean":
		return true
	case schema.Type == "array":
		return []any{example(*schema.Items.Schema, path+"/0", leaves)}
	case schema.AdditionalProperties != nil:
		return map[string]any{"a": example(*schema.AdditionalProperties.Schema, path+"/a", leaves)}
	case schema.Type == "object":
		object := map[string]any{}
		for name, field := range schema.Properties {
			object[name] = example(field, path+"/"+name, leaves)
		}
		return object
	default:
		return "a"
	}
	return leaves[path].usual[0]
}

// put changes a field of an example.
func put(object any, path string, value any) {
	steps := strings.Split(path, "/")[1:]
	for _, step := range steps[:len(steps)-1] {
		if list, ok := object.([]any); ok {
			object = list[0]
		} else {
			object = object.(map[string]any)[step]
		}
	}
	object.(map[string]any)[steps[len(steps)-1]] = value
}

func TestWhateverTheCRDsAcceptCanBeRead(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for _, plural := range []string{ledgerv1.Plural, ledgerv1.DeletionPlural} {
		var crd apiextensionsv1.CustomResourceDefinition
		harness.Must(t, json.Unmarshal([]byte(w.Kubectl("get", "crd", ledgerv1.Resource(plural).String(), "-o=json")), &crd))
		leaves := map[string]spellings{}
		full := &unstructured.Unstructured{Object: example(*crd.Spec.Versions[0].Schema.OpenAPIV3Schema, "", leaves).(map[string]any)}
		full.SetGroupVersionKind(ledgerv1.SchemeGroupVersion.WithKind(crd.Spec.Names.Kind))
		full.SetName(w.Name("full"))
		stored := full.DeepCopy()
		w.Create(stored)
		if len(leaves) == 0 {
			t.Fatalf("the walk found nothing to try in %s", plural)
		}

		for _, path := range slices.Sorted(maps.Keys(leaves)) {
			for _, value := range slices.Concat(leaves[path].usual, leaves[path].odd) {
				object := full.DeepCopy()
				put(object.Object, path, value)
				var err error
				if strings.HasPrefix(path, "/status") {
					object.SetResourceVersion(stored.GetResourceVersion())
					err = w.Cluster.Client.Status().Update(t.Context(), object, client.DryRunAll)
				} else {
					object.SetName(w.Name("new"))
					err = w.Cluster.Client.Create(t.Context(), object, client.DryRunAll)
				}
				if err == nil {
					err = read(object)
				} else if apierrors.IsInvalid(err) && !slices.Contains(leaves[path].usual, value) {
					continue
				}
				if err != nil {
					t.Errorf("%s %s = %.40v: %.500v", plural, path, value, err)
				}
			}
		}
	}
}

func read(object *unstructured.Unstructured) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	if object.GetKind() == ledgerv1.Kind {
		var intent harness.Intent
		if err := json.Unmarshal(data, &intent); err != nil {
			return err
		}
		return intent.ReadError()
	}
	var deletion ledgerv1.VolumeDeletion
	if err := json.Unmarshal(data, &deletion); err != nil {
		return err
	}
	return harness.Expect(deletion.Unreadable == "", "%s", deletion.Unreadable)
}

func TestAScriptsTimesNeedNoMicroseconds(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	volume := w.Driver.AddVolume(sampledriver.Volume{})
	now := time.Now().Format(time.RFC3339)
	intent := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"driver": w.DriverName, "origin": "Audit", "clusterID": "", "recordedAt": now, "size": "1Gi", "reclaimPolicy": "Retain", "volumeHandle": volume.ID,
	}}}
	intent.SetGroupVersionKind(ledgerv1.SchemeGroupVersion.WithKind(ledgerv1.Kind))
	intent.SetName(w.Name("by-script"))
	w.Create(intent)
	order := fmt.Appendf(nil, `{"spec":{"order":{"action":"Delete","intentUID":%q,"issuedAt":%q}}}`, intent.GetUID(), now)
	w.Must(w.Cluster.Client.Patch(t.Context(), intent, client.RawPatch(types.MergePatchType, order)))
	w.WaitEmpty()
}
