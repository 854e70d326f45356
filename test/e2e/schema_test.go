package e2e_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

type specEdit = func(*ledgerv1.IntentSpec)

// storeIntent stores an intent that has every field of a request, in a world without a sidecar.
func storeIntent(w *harness.World, short string, edits ...specEdit) *harness.Intent {
	intent := &harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: w.Name(short)}, Spec: ledgerv1.IntentSpec{
		Driver: w.DriverName, Origin: ledgerv1.OriginProvisioned, ClusterID: "cluster", RecordedAt: metav1.NowMicro(),
		VolumeName: w.Name(short), Node: "node", SelectedNode: "node", Size: resource.MustParse("5Gi"),
		Claim:         &ledgerv1.ClaimReference{Namespace: w.Namespace, Name: "data", UID: "claim"},
		Class:         &ledgerv1.ClassReference{Name: "standard", UID: "class"},
		ReclaimPolicy: corev1.PersistentVolumeReclaimDelete, OrphanPolicy: ledgerv1.OrphanPolicyHold, DataSharing: ledgerv1.DataSharingAlways,
		SecretRef: &ledgerv1.SecretReference{Namespace: w.Namespace, Name: "login"},
		Source:    &ledgerv1.Source{Kind: ledgerv1.SourceKindClaim, Namespace: w.Namespace, Name: "source", UID: "source", Handle: "vol-0"},
		Request: &ledgerv1.Request{
			RequiredBytes: 5 << 30, AccessModes: []ledgerv1.AccessMode{"SINGLE_NODE_WRITER"}, Parameters: map[string]string{"tier": "gold"},
			Topology: &ledgerv1.Topology{Requisite: []ledgerv1.SegmentRun{{Keys: []string{"zone"}, Values: [][]string{{"a"}, {"b"}}}}},
		},
		Template: &ledgerv1.Template{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, VolumeMode: corev1.PersistentVolumeFilesystem},
	}}
	for _, edit := range edits {
		edit(&intent.Spec)
	}
	w.Create(intent)
	return intent
}

// tryEdit returns what the API server would say to an edit.
func tryEdit(t *testing.T, w *harness.World, intent *harness.Intent, edit specEdit) error {
	changed := intent.DeepCopy()
	edit(&changed.Spec)
	return w.Cluster.Client.Update(t.Context(), changed, client.DryRunAll)
}

func wantInvalid(t *testing.T, what string, err error, message string) {
	t.Helper()
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), message) {
		t.Errorf("%s: got %v, want a refusal with %q", what, err, message)
	}
}

func TestSchemaKeepsTheRecordImmutable(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	full := storeIntent(w, "full")
	type spec = ledgerv1.IntentSpec
	for field, c := range map[string]struct{ change, drop specEdit }{
		"driver":       {func(s *spec) { s.Driver = "other" }, nil},
		"origin":       {func(s *spec) { s.Origin = ledgerv1.OriginAudit }, nil},
		"clusterID":    {func(s *spec) { s.ClusterID = "other" }, nil},
		"recordedAt":   {func(s *spec) { s.RecordedAt.Time = s.RecordedAt.Add(time.Microsecond) }, nil},
		"volumeName":   {func(s *spec) { s.VolumeName = "other" }, func(s *spec) { s.VolumeName = "" }},
		"node":         {func(s *spec) { s.Node = "other" }, func(s *spec) { s.Node = "" }},
		"claim":        {func(s *spec) { s.Claim.UID = "other" }, func(s *spec) { s.Claim = nil }},
		"class":        {func(s *spec) { s.Class.UID = "other" }, func(s *spec) { s.Class = nil }},
		"selectedNode": {func(s *spec) { s.SelectedNode = "other" }, func(s *spec) { s.SelectedNode = "" }},
		"source":       {func(s *spec) { s.Source.Handle = "other" }, func(s *spec) { s.Source = nil }},
		"secretRef":    {func(s *spec) { s.SecretRef.Name = "other" }, func(s *spec) { s.SecretRef = nil }},
		"template":     {func(s *spec) { s.Template.FSType = "xfs" }, func(s *spec) { s.Template = nil }},
		"orphanPolicy": {func(s *spec) { s.OrphanPolicy = ledgerv1.OrphanPolicyDelete }, func(s *spec) { s.OrphanPolicy = "" }},
		"dataSharing":  {func(s *spec) { s.DataSharing = ledgerv1.DataSharingByClaimName }, func(s *spec) { s.DataSharing = "" }},
		"request":      {func(s *spec) { slices.Reverse(s.Request.Topology.Requisite[0].Values) }, func(s *spec) { s.Request = nil }},
	} {
		refused := func(what string, err error) {
			t.Helper()
			wantInvalid(t, what+" "+field, err, field)
			wantInvalid(t, what+" "+field, err, "immutable")
		}
		refused("changing", tryEdit(t, w, full, c.change))
		if c.drop != nil {
			refused("dropping", tryEdit(t, w, full, c.drop))
			refused("adding", tryEdit(t, w, storeIntent(w, strings.ToLower(field), c.drop), func(s *spec) {
				recordedAt, name := s.RecordedAt, s.VolumeName
				*s = full.Spec
				if s.RecordedAt = recordedAt; name != "" {
					s.VolumeName = name
				}
			}))
		}
	}
}

func TestSchemaLetsAnIntentMoveOneWayOnly(t *testing.T) {
	t.Parallel()
	type spec = ledgerv1.IntentSpec
	all := func(edits ...specEdit) specEdit {
		return func(s *spec) {
			for _, edit := range edits {
				edit(s)
			}
		}
	}
	order := func(action ledgerv1.Action, handle string, restore *ledgerv1.Restore) specEdit {
		return func(s *spec) {
			s.Order = &ledgerv1.Order{Action: action, IntentUID: "uid", IssuedAt: metav1.NowMicro(), VolumeHandle: handle, Restore: restore}
		}
	}
	var (
		doubt = func(s *spec) { s.InDoubt = true }
		trust = func(s *spec) { s.InDoubt = false }
		made  = func(s *spec) {
			s.VolumeHandle, s.Volume = "vol-1", &ledgerv1.Volume{Context: map[string]string{"pool": "a"}}
		}
		publish = func(s *spec) { s.Published = &ledgerv1.Publication{Name: "pv", UID: "pv"} }
		discard = func(s *spec) { s.Discarded = true }
		retain  = func(s *spec) { s.ReclaimPolicy = corev1.PersistentVolumeReclaimRetain }
		stale   = func(s *spec) { s.HeldAs = ledgerv1.ReasonStale }
	)
	w := harness.New(t)
	fresh, doubted, known, held := storeIntent(w, "fresh"), storeIntent(w, "doubted", doubt), storeIntent(w, "known", made), storeIntent(w, "held", stale)
	published, discarded := storeIntent(w, "published", made, publish), storeIntent(w, "discarded", made, discard)

	const allowed = ""
	for what, c := range map[string]struct {
		from    *harness.Intent
		edit    specEdit
		refusal string
	}{
		"doubting":                   {fresh, doubt, allowed},
		"ending doubt with a handle": {doubted, all(trust, made), allowed},
		"publishing":                 {doubted, all(trust, made, publish, retain, func(s *spec) { s.Request = nil }), allowed},
		"following the PV":           {published, all(retain, func(s *spec) { s.Size = resource.MustParse("9Gi") }), allowed},
		"discarding":                 {known, discard, allowed},
		"discarding by order":        {published, discard, allowed},
		"holding":                    {fresh, all(stale, func(s *spec) { s.Hold = true }), allowed},
		"a stronger hold":            {held, func(s *spec) { s.HeldAs = ledgerv1.ReasonImported }, allowed},
		"following a discarded one":  {discarded, publish, allowed},
		"ordering a deletion":        {fresh, order(ledgerv1.ActionDelete, "vol-1", nil), allowed},
		"ordering a restore":         {fresh, order(ledgerv1.ActionRestore, "vol-1", &ledgerv1.Restore{FSType: "xfs"}), allowed},

		"changing the handle":         {known, func(s *spec) { s.VolumeHandle = "vol-2" }, "written once"},
		"dropping the handle":         {known, func(s *spec) { s.VolumeHandle = "" }, "written once"},
		"changing the volume":         {known, func(s *spec) { s.Volume.Defect = ledgerv1.DefectTooSmall }, "written once"},
		"changing the policy early":   {known, retain, "reclaimPolicy changes only"},
		"unpublishing":                {published, func(s *spec) { s.Published = nil }, "published cannot be taken back"},
		"undiscarding":                {discarded, func(s *spec) { s.Discarded = false }, "discarded cannot be taken back"},
		"ending doubt with no handle": {doubted, trust, "only a volumeHandle ends doubt"},
		"dropping heldAs":             {held, func(s *spec) { s.HeldAs = "" }, "only a PersistentVolume ends heldAs"},
		"publishing with no handle":   {fresh, publish, "need a volumeHandle"},
		"discarding with no handle":   {fresh, discard, "need a volumeHandle"},
		"a deletion that restores":    {fresh, order(ledgerv1.ActionDelete, "", &ledgerv1.Restore{}), "restore goes with"},
		"a retry with a handle":       {fresh, order(ledgerv1.ActionRetry, "vol-1", nil), "volumeHandle goes with"},
	} {
		if err := tryEdit(t, w, c.from, c.edit); c.refusal != allowed {
			wantInvalid(t, what, err, c.refusal)
		} else if err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestNewIntentReadsAsPendingWithNoSecondWrite(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	intent := storeIntent(w, "new")
	w.Refresh(intent)
	if diff := cmp.Diff(ledgerv1.IntentStatus{Phase: ledgerv1.PhasePending}, intent.Status); diff != "" {
		t.Errorf("the status (-want +got):\n%s", diff)
	}
}

func storeOrphan(w *harness.World) *harness.Intent {
	orphan := storeIntent(w, "orphan", func(s *ledgerv1.IntentSpec) {
		s.VolumeHandle, s.Claim.UID, s.Source.UID, s.Hold = "vol-1", "lost", "original", true
	})
	w.UpdateStatus(orphan, func() { orphan.Status.Phase, orphan.Status.Reason = ledgerv1.PhaseOrphaned, ledgerv1.ReasonPolicyHold })
	return orphan
}

func TestKubectlShowsTheIntentsColumns(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	orphan := storeOrphan(w)
	columns := []string{"NAME", "PHASE", "REASON", "NAMESPACE", "CLAIM", "CLASS", "SIZE", "HOLD", "AGE", "DRIVER", "HANDLE"}
	values := []string{orphan.Name, "Orphaned", "PolicyHold", w.Namespace, "data", "standard", "5Gi", "true", "", w.DriverName, "vol-1"}
	for command, width := range map[string]int{"volumeintents": 9, "volumeintent": 9, "vpi": 9, "volumeintents -o wide": 11} {
		header, row, _ := strings.Cut(w.Kubectl(strings.Fields("get "+command+" "+orphan.Name)...), "\n")
		got := strings.Fields(row)
		if age := slices.Index(columns, "AGE"); len(got) > age {
			got[age] = ""
		}
		if diff := cmp.Diff([][]string{columns[:width], values[:width]}, [][]string{strings.Fields(header), got}); diff != "" {
			t.Errorf("kubectl get %s (-want +got):\n%s", command, diff)
		}
	}
}

func TestIntentsAreSelectedByField(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	orphan := storeOrphan(w)
	pending := storeIntent(w, "pending", func(s *ledgerv1.IntentSpec) { s.Claim.Namespace = "elsewhere" })
	storeIntent(w, "foreign", func(s *ledgerv1.IntentSpec) { s.Driver = w.Name("other-driver") })
	for _, c := range []struct {
		field, value string
		want         []string
	}{
		{ledgerv1.FieldDriver, w.DriverName, []string{orphan.Name, pending.Name}},
		{ledgerv1.FieldPhase, "Pending", []string{pending.Name}},
		{ledgerv1.FieldPhase, "Orphaned", []string{orphan.Name}},
		{ledgerv1.FieldPhase, "Bound", nil},
		{ledgerv1.FieldReason, "PolicyHold", []string{orphan.Name}},
		{ledgerv1.FieldClaimNamespace, "elsewhere", []string{pending.Name}},
		{ledgerv1.FieldClaimUID, "lost", []string{orphan.Name}},
		{ledgerv1.FieldSourceUID, "original", []string{orphan.Name}},
		{ledgerv1.FieldVolumeHandle, "vol-1", []string{orphan.Name}},
	} {
		var list ledgerv1.VolumeProvisioningIntentList
		selector := client.MatchingFields{ledgerv1.FieldDriver: w.DriverName}
		selector[c.field] = c.value
		w.List(&list, selector)
		var got []string
		for _, intent := range list.Items {
			got = append(got, intent.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s=%s selects %q, want %q", c.field, c.value, got, c.want)
		}
	}
}
