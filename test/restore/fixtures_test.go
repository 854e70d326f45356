package restore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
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

// fixtureDir has intents, deletion records and pauses as a release has stored them. Clusters keep such objects for ever,
// so a file here is never changed or removed: if one fails, it is the API that has broken.
const fixtureDir = "testdata/v1alpha1"

func readFixtures(t *testing.T) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(fixtureDir)
	harness.Must(t, err)
	fixtures := map[string][]byte{}
	for _, entry := range entries {
		fixtures[strings.TrimSuffix(entry.Name(), ".json")], err = os.ReadFile(filepath.Join(fixtureDir, entry.Name()))
		harness.Must(t, err)
	}
	return fixtures
}

func untyped(t *testing.T, document []byte) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	harness.Must(t, object.UnmarshalJSON(document))
	return object
}

func TestFixturesDecodeStrictlyAndSurviveARoundTrip(t *testing.T) {
	t.Parallel()
	scheme := runtime.NewScheme()
	harness.Must(t, ledgerv1.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for name, stored := range readFixtures(t) {
		t.Run(name, func(t *testing.T) {
			object, _, err := decoder.Decode(stored, nil, nil)
			harness.Must(t, err)
			again, err := json.Marshal(object.DeepCopyObject())
			harness.Must(t, err)
			if diff := cmp.Diff(untyped(t, stored), untyped(t, again)); diff != "" {
				t.Errorf("the round trip changes it (-stored +again):\n%s", diff)
			}
		})
	}
}

func TestFixturesCoverWhatReleasesHaveStored(t *testing.T) {
	t.Parallel()
	all := bytes.Join(slices.Collect(maps.Values(readFixtures(t))), nil)
	for form, words := range map[string]string{
		`"kind": %q`:   "VolumeProvisioningIntent VolumeDeletion DeletionPause",
		`"origin": %q`: "Provisioned Adopted Superseded Audit",
		`"phase": %q`:  "Pending Bound Orphaned Retained",
		`%q: `:         "claimUID current dataSharingCause deletionDelay heldAs issuedBy orderedBy probablyDeleted replays supersededAfter unrecordedDeletion",
	} {
		for word := range strings.FieldsSeq(words) {
			if text := fmt.Appendf(nil, form, word); !bytes.Contains(all, text) {
				t.Errorf("no fixture has %s", text)
			}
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
			harness.Must(t, api.Create(t.Context(), object))
			if object.GetKind() == ledgerv1.Kind {
				object.Object["status"] = want.DeepCopy().Object["status"]
				harness.Must(t, api.Status().Update(t.Context(), object))
				// A write of the spec is what meets the rules that compare it with the old one.
				harness.Must(t, api.Patch(t.Context(), object.DeepCopy(), merge(`{"spec":{"hold":true}}`), client.DryRunAll))
			}
			for _, part := range []string{"spec", "status"} {
				if diff := cmp.Diff(want.Object[part], object.Object[part]); diff != "" {
					t.Errorf("the API server changes the %s (-fixture +stored):\n%s", part, diff)
				}
			}
			harness.Must(t, api.Delete(t.Context(), object))
		})
	}
}
