package restore_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// fixtureDir holds intents as a release has stored them. Clusters keep such objects for ever,
// so a file here is never changed or removed: if one fails, it is the API that has broken.
const fixtureDir = "testdata/v1alpha1"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFixtures(t *testing.T) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(fixtureDir)
	check(t, err)
	fixtures := map[string][]byte{}
	for _, entry := range entries {
		fixtures[strings.TrimSuffix(entry.Name(), ".json")], err = os.ReadFile(filepath.Join(fixtureDir, entry.Name()))
		check(t, err)
	}
	return fixtures
}

func untyped(t *testing.T, document []byte) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	check(t, object.UnmarshalJSON(document))
	return object
}

func TestFixturesDecodeStrictlyAndSurviveARoundTrip(t *testing.T) {
	t.Parallel()
	scheme := runtime.NewScheme()
	check(t, ledgerv1.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	seen := map[string]bool{}
	for name, stored := range readFixtures(t) {
		t.Run(name, func(t *testing.T) {
			var intent harness.Intent
			_, _, err := decoder.Decode(stored, nil, &intent)
			check(t, err)
			again, err := json.Marshal(intent.DeepCopy())
			check(t, err)
			if diff := cmp.Diff(untyped(t, stored), untyped(t, again)); diff != "" {
				t.Errorf("the round trip changes it (-stored +again):\n%s", diff)
			}
			seen[string(intent.Spec.Origin)], seen[string(intent.Status.Phase)] = true, true
		})
	}
	for _, kind := range strings.Fields("Provisioned Adopted Superseded Audit Pending Bound Orphaned Retained") {
		if !seen[kind] {
			t.Errorf("no fixture has the origin or phase %s", kind)
		}
	}
}

func TestFixturesAreAcceptedByTheCurrentCRD(t *testing.T) {
	t.Parallel()
	api := client.WithFieldValidation(harness.SharedCluster(t).Client, "Strict")
	for name, stored := range readFixtures(t) {
		t.Run(name, func(t *testing.T) {
			want, object := untyped(t, stored), untyped(t, stored)
			object.Object["metadata"] = map[string]any{"name": "fixture-" + name}
			check(t, api.Create(t.Context(), object))
			object.Object["status"] = want.DeepCopy().Object["status"]
			check(t, api.Status().Update(t.Context(), object))
			// A write of the spec is what meets the rules that compare it with the old one.
			check(t, api.Patch(t.Context(), object.DeepCopy(), merge(`{"spec":{"hold":true}}`), client.DryRunAll))
			for _, part := range []string{"spec", "status"} {
				if diff := cmp.Diff(want.Object[part], object.Object[part]); diff != "" {
					t.Errorf("the API server changes the %s (-fixture +stored):\n%s", part, diff)
				}
			}
			check(t, api.Delete(t.Context(), object))
		})
	}
}
