package oracle

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	name   = "pvc-1"
	handle = "vol-1"
	secret = "hunter2-hunter2"
	retain = corev1.PersistentVolumeReclaimRetain
)

var volume = sampledriver.Volume{ID: handle, Name: name}

func at(second int) time.Time { return time.Unix(1e9+int64(second), 0) }

func createdAt[T client.Object](second int, object T) []History[T] {
	return []History[T]{{Versions: []Version[T]{{object, at(second)}}}}
}

func change[T client.Object](histories []History[T], second int, edit func(T)) {
	object := histories[0].last().DeepCopyObject().(T)
	edit(object)
	histories[0].Versions = append(histories[0].Versions, Version[T]{object, at(second)})
}

// A example is a set of observations that is built a step at a time.
type example struct{ Observations }

// call takes two seconds.
func (s *example) call(method string, second int) *sampledriver.Call {
	moment := func(second int) sampledriver.Moment {
		return sampledriver.Moment{Seq: uint64(second), Time: at(second)}
	}
	s.Calls = append(s.Calls, sampledriver.Call{
		Method: method, Name: name, Connection: 1, Start: moment(second), End: moment(second + 2), Response: &csi.CreateVolumeResponse{},
	})
	return &s.Calls[len(s.Calls)-1]
}

// made has a Pending claim and intent, and a volume since second 10.
func made() *example {
	s := &example{Observations{Options: Options{Secrets: []string{secret}}, Volumes: []sampledriver.Volume{volume}, QuietFrom: at(100), End: at(100)}}
	s.Classes = createdAt(0, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast"}})
	s.Claims = createdAt(0, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data", UID: "1", CreationTimestamp: metav1.NewTime(at(0))},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new("fast")},
	})
	s.Intents = createdAt(6, &harness.Intent{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "intent"},
		Spec: ledgerv1.IntentSpec{
			Origin: ledgerv1.OriginProvisioned, VolumeName: name,
			Class: &ledgerv1.ClassReference{Name: "fast"}, Claim: &ledgerv1.ClaimReference{Name: "data"},
		},
	})
	s.Writes = []proxy.Request{{Verb: "create", Resource: ledgerv1.Plural, Start: at(5), Result: s.Intents[0].last()}}
	s.call(sampledriver.CreateVolume, 10).Created = s.Volumes
	return s
}

// bound goes on to second 21.
func bound() *example {
	s := made()
	s.PVs = createdAt(20, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "pv", Finalizers: []string{harness.PVFinalizer}, Annotations: map[string]string{harness.ProvisionedByAnnotation: "driver"}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              "fast",
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{VolumeHandle: handle}},
		},
	})
	change(s.Claims, 21, func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName, c.Status.Phase = name, corev1.ClaimBound })
	change(s.Intents, 21, func(i *harness.Intent) {
		i.Spec.VolumeHandle, i.Spec.Published, i.Status.Phase = handle, &ledgerv1.Publication{}, ledgerv1.PhaseBound
	})
	return s
}

// released goes on to second 30.
func released() *example {
	s := bound()
	s.Claims[0].Gone = at(30)
	change(s.PVs, 30, func(pv *corev1.PersistentVolume) {
		pv.Status.Phase, pv.Status.LastPhaseTransitionTime = corev1.VolumeReleased, &metav1.Time{Time: at(30)}
	})
	return s
}

// orphaned has lost its claim, and learnt the handle, by second 20.
func orphaned() *example {
	s := made()
	s.Claims[0].Gone = at(15)
	change(s.Intents, 20, func(i *harness.Intent) { i.Spec.VolumeHandle, i.Status.Phase = handle, ledgerv1.PhaseOrphaned })
	return s
}

// destroy marks the intent, deletes the volume and records that, and at second 60 deletes the intent and PV.
func (s *example) destroy(second int) {
	change(s.Intents, second-1, func(i *harness.Intent) { i.Spec.Discarded = true })
	s.Deletions = []ledgerv1.VolumeDeletion{{Spec: ledgerv1.DeletionSpec{VolumeHandle: handle}}}
	s.call(sampledriver.DeleteVolume, second).Destroyed = s.Volumes
	s.Volumes, s.Intents[0].Gone = nil, at(60)
	for i := range s.PVs {
		s.PVs[i].Gone = at(60)
	}
}

func (s *example) hold(reason ledgerv1.Reason) {
	change(s.Intents, 50, func(i *harness.Intent) { i.Status.Phase, i.Status.Reason = ledgerv1.PhaseOrphaned, reason })
}

func (s *example) retainPV(second int) {
	change(s.PVs, second, func(pv *corev1.PersistentVolume) { pv.Spec.PersistentVolumeReclaimPolicy, pv.Finalizers = retain, nil })
}

func (s *example) retainTooLate() {
	s.destroy(40)
	s.retainPV(45)
	s.Deletions, s.Intents[0].Gone, s.PVs[0].Gone = nil, time.Time{}, time.Time{}
}

func (s *example) retainClass() { s.Classes[0].last().ReclaimPolicy = new(retain) }

func (s *example) intent() *harness.Intent { return s.Intents[0].last() }

func (s *example) command(command string) { s.Commands = map[string][]string{name: {command}} }

func (s *example) changed(change Change, second int) {
	s.Changes = map[Change]time.Time{change: at(second)}
}

// mountByHand has someone write to a volume through a hostPath PV.
func (s *example) mountByHand(id string) {
	s.PVs = append(s.PVs, createdAt(25, &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/volumes/" + id}},
	}})...)
	s.Data = []Data{{VolumeID: id, Owner: "admin", Intact: true}}
}

// wipe has the last call take another volume's data with it.
func (s *example) wipe() {
	s.Calls[len(s.Calls)-1].Wiped, s.Data = []string{"vol-2"}, []Data{{VolumeID: "vol-2", Owner: "neighbour"}}
}

func (s *example) standIn() {
	s.PVs = bound().PVs
	s.PVs[0].last().Labels = map[string]string{ledgerv1.StandInLabel: "true"}
}

func (s *example) waitForClass() {
	s.intent().Status = ledgerv1.IntentStatus{Phase: ledgerv1.PhasePending, Reason: ledgerv1.ReasonClassMissing}
}

func (s *example) write(resource, body string, second int) {
	s.Writes = append(s.Writes, proxy.Request{Verb: "update", Resource: resource, Body: []byte(body), Start: at(second)})
}

type testCase struct {
	name  string
	begin func() *example
	then  func(*example)
	// want is part of the one finding, or empty for none.
	want string
}

func TestCheck(t *testing.T) {
	const create = sampledriver.CreateVolume
	runCases(t, []testCase{
		{"bound", bound, func(*example) {}, ""},
		{"reclaimed", released, func(s *example) { s.destroy(40) }, ""},
		{"deleted before its release", released, func(s *example) { s.destroy(25) }, "lost: DeleteVolume"},
		{"deleted under Retain", released, func(s *example) { s.retainPV(32); s.destroy(40) }, "lost: DeleteVolume"},
		{"retained too late", released, func(s *example) { s.retainPV(39); s.destroy(40) }, ""},
		{"retained before the process began", released, func(s *example) { s.retainPV(39); s.destroy(40); s.Calls[1].Connection = 2 }, "lost: DeleteVolume"},
		{"deleted after its PV", released, func(s *example) { s.destroy(40); s.PVs[0].Gone = at(32) }, "lost: DeleteVolume"},
		{"deleted under a second PV", released, func(s *example) { s.PVs = append(s.PVs, bound().PVs...); s.destroy(40) }, "lost: DeleteVolume"},
		{"deleted on an order", released, func(s *example) { s.retainPV(32); s.command("delete"); s.destroy(40) }, ""},
		{"deleted on an order that nobody gave", released, func(s *example) {
			s.retainPV(32)
			s.intent().Spec.Order = &ledgerv1.Order{Action: ledgerv1.ActionDelete}
			s.destroy(40)
		}, "lost: DeleteVolume"},
		{"used by hand", orphaned, func(s *example) { s.mountByHand(handle); s.destroy(40) }, "lost: DeleteVolume"},
		{"used by hand, and deleted on an order", orphaned, func(s *example) { s.mountByHand(handle); s.command("delete"); s.destroy(40) }, ""},
		{"wiped with an orphan", orphaned, func(s *example) { s.destroy(40); s.wipe() }, "wiped volume vol-2"},
		{"wiped on another's order", orphaned, func(s *example) { s.command("delete"); s.destroy(40); s.wipe() }, "wiped volume vol-2"},
		{"wiped with a Released PV", released, func(s *example) { s.destroy(40); s.wipe() }, ""},
		{"PV without a volume", bound, func(s *example) { s.Volumes = nil }, "lost: PV"},
		{"data gone", bound, func(s *example) { s.Data = []Data{{VolumeID: handle, Owner: "tenant"}} }, "lost: the data of tenant"},
		{"deleted by another provisioner", released, func(s *example) {
			s.Data, s.Volumes, s.PVs[0].Gone = []Data{{VolumeID: handle}}, nil, at(40)
			s.hold(ledgerv1.ReasonPersistentVolumeLost)
		}, ""},

		{"dropped", orphaned, func(s *example) { s.Intents[0].Gone = at(30) }, "leaked: volume vol-1"},
		{"forgotten on purpose", orphaned, func(s *example) { s.command("forget"); s.Intents[0].Gone = at(30) }, ""},
		{"second volume of a name", bound, func(s *example) {
			s.Volumes = append(s.Volumes, sampledriver.Volume{ID: "vol-2", Name: name})
			s.Calls[0].Created = s.Volumes
		}, "leaked: volume vol-2"},
		{"retained off the ledger", released, func(s *example) { s.retainPV(32); s.PVs[0].Gone, s.Intents[0].Gone = at(40), at(40) }, "leaked"},
		{"retained with no ledger", released, func(s *example) { s.retainPV(32); s.PVs[0].Gone, s.Intents, s.NoLedger = at(40), nil, true }, ""},
		{"leaked with no ledger", released, func(s *example) { s.PVs[0].Gone, s.Intents, s.NoLedger = at(40), nil, true }, "leaked"},

		{"held for its class", orphaned, func(s *example) { s.retainClass(); s.hold(ledgerv1.ReasonRetainPolicy) }, ""},
		{"held for a flag", orphaned, func(s *example) { s.changed(HoldFlagDropped, 30); s.hold(ledgerv1.ReasonPolicyHold) }, ""},
		{"stale after a rollback", orphaned, func(s *example) { s.changed(RolledBack, 30); s.hold(ledgerv1.ReasonStale) }, ""},
		{"stale though newer than the rollback", orphaned, func(s *example) { s.changed(RolledBack, -5); s.hold(ledgerv1.ReasonStale) }, "without a cause"},
		{"held for a shared folder", orphaned, func(s *example) {
			s.Classes[0].last().Parameters = map[string]string{FolderParameter: "team"}
			s.hold(ledgerv1.ReasonSharedData)
		}, ""},
		{"held for a static PV", orphaned, func(s *example) { s.mountByHand(handle); s.hold(ledgerv1.ReasonStaticPersistentVolume) }, ""},
		{"held for another's static PV", orphaned, func(s *example) { s.mountByHand("vol-2"); s.hold(ledgerv1.ReasonStaticPersistentVolume) }, "without a cause"},
		{"held for a rescued claim", orphaned, func(s *example) {
			s.Claims[0].last().Spec.VolumeName = "static"
			s.hold(ledgerv1.ReasonClaimBoundElsewhere)
		}, ""},
		{"superseded for its class", orphaned, func(s *example) {
			s.Classes = append(s.Classes, made().Classes...)
			s.Classes[0].Gone, s.intent().Spec.Origin = at(12), ledgerv1.OriginSuperseded
			s.hold(ledgerv1.ReasonPossibleDuplicate)
		}, ""},
		{"superseded though never turned down", orphaned, func(s *example) {
			s.intent().Spec.Origin = ledgerv1.OriginSuperseded
			s.hold(ledgerv1.ReasonPossibleDuplicate)
		}, "without a cause"},
		{"unresolved", made, func(s *example) { s.Claims, s.Calls[0].Response = nil, nil; s.hold(ledgerv1.ReasonUnresolved) }, ""},
		{"unresolved though answered", made, func(s *example) { s.Claims = nil; s.hold(ledgerv1.ReasonUnresolved) }, "without a cause"},
		{"held for a PV that vanished", released, func(s *example) { s.PVs[0].Gone = at(40); s.hold(ledgerv1.ReasonPersistentVolumeLost) }, ""},
		{"held for a PV that the sidecar released", released, func(s *example) {
			change(s.PVs, 39, func(pv *corev1.PersistentVolume) { pv.Finalizers = nil })
			s.Writes, s.PVs[0].Gone = append(s.Writes, proxy.Request{Name: name, Result: s.PVs[0].last()}), at(40)
			s.hold(ledgerv1.ReasonPersistentVolumeLost)
		}, "without a cause"},
		{"discarded", orphaned, func(s *example) { s.destroy(40) }, ""},
		{"deleted behind a stand-in", orphaned, func(s *example) { s.standIn(); s.destroy(40) }, ""},
		{"stand-in left", orphaned, func(s *example) { s.destroy(40); s.standIn() }, "stuck: the stand-in"},
		{"deleted unmarked", released, func(s *example) { s.destroy(40); s.intent().Spec.Discarded = false }, "without the discarded mark"},
		{"marked too late", orphaned, func(s *example) { s.destroy(40); s.Intents[0].Versions[2].Seen = at(41) }, "without the discarded mark"},
		{"deleted unrecorded", released, func(s *example) { s.destroy(40); s.Deletions = nil }, "without a record"},
		{"deleted unconfirmed", released, func(s *example) {
			s.destroy(40)
			s.retainPV(45)
			s.Deletions, s.Intents[0].Gone = nil, time.Time{}
			s.hold(ledgerv1.ReasonDeletionUnconfirmed)
		}, ""},
		{"retained too late", released, func(s *example) { s.retainTooLate(); s.intent().Status.Message = "It may be gone." }, ""},
		{"retained too late, and nobody is told", released, (*example).retainTooLate, "without a record"},
		{"recorded undeleted", bound, func(s *example) {
			s.Deletions = []ledgerv1.VolumeDeletion{{Spec: ledgerv1.DeletionSpec{VolumeHandle: handle}}}
		}, "its volume exists"},
		{"deleted on hold", released, func(s *example) { s.intent().Spec.Hold = true; s.destroy(40) }, "an operator held it"},
		{"held after the mark", released, func(s *example) {
			s.destroy(40)
			s.Intents[0].Versions[2].Seen = at(32)
			change(s.Intents, 35, func(i *harness.Intent) { i.Spec.Hold = true })
		}, "an operator held it"},
		{"unconfirmed after a rollback", orphaned, func(s *example) {
			s.destroy(40)
			s.changed(RolledBack, 45)
			s.Deletions, s.Intents[0].Gone = nil, time.Time{}
			s.hold(ledgerv1.ReasonDeletionUnconfirmed)
		}, ""},
		{"deleted after a hold", orphaned, func(s *example) { s.intent().Status.Reason = ledgerv1.ReasonPolicyHold; s.destroy(40) }, "it had been held"},
		{"discarded under Retain", orphaned, func(s *example) { s.retainClass(); s.destroy(40) }, "its class retains"},

		{"claim not served", made, func(s *example) { s.Intents, s.Calls, s.Volumes = nil, nil, nil }, "stuck: claim"},
		{"claim without a class", made, func(s *example) { s.Intents, s.Calls, s.Volumes, s.Classes = nil, nil, nil, nil }, ""},
		{"intent without a class", made, func(s *example) { s.Classes = nil; s.waitForClass() }, ""},
		{"intent that misses a class that exists", bound, (*example).waitForClass, "stuck: intent"},
		{"order not carried out", bound, func(s *example) { s.intent().Spec.Order = &ledgerv1.Order{} }, "still has the order"},
		{"PV on hold", released, func(s *example) { s.intent().Spec.Hold = true }, ""},
		{"claim terminating", bound, func(s *example) { s.Claims[0].last().DeletionTimestamp = &metav1.Time{} }, "stuck: claim"},
		{"PV not reclaimed", released, func(*example) {}, "stuck: PV"},
		{"PV unprotected", bound, func(s *example) { s.PVs[0].last().Finalizers = nil }, "stuck: PV"},
		{"PV forgotten", bound, func(s *example) { s.Intents[0].Gone = at(40) }, "has no intent"},
		{"held by a status that is older than the spec", orphaned, func(s *example) {
			s.retainClass()
			s.hold(ledgerv1.ReasonRetainPolicy)
			s.intent().Generation, s.intent().Status.Conditions = 2, []metav1.Condition{{ObservedGeneration: 1}}
		}, "stuck: intent"},
		{"orphan not deleted", orphaned, func(*example) {}, "stuck: intent"},
		{"intent Pending", bound, func(s *example) { s.intent().Status.Phase = ledgerv1.PhasePending }, "stuck: intent"},
		{"intent Bound to nothing", released, func(s *example) { s.PVs[0].Gone = at(40) }, "stuck: intent"},
		{"intent Retained under Delete", bound, func(s *example) { s.intent().Status.Phase = ledgerv1.PhaseRetained }, "stuck: intent"},
		{"source still protected", bound, func(s *example) { s.Claims[0].last().Finalizers = []string{ledgerv1.SourceFinalizer} }, "keeps the finalizers"},
		{"finalizer on an intent", bound, func(s *example) { s.intent().Finalizers = []string{"any"} }, "keeps the finalizers"},

		{"call before the record", bound, func(s *example) { s.Writes[0].Start = at(11) }, "without a stored intent"},
		{"call after the record", orphaned, func(s *example) { s.destroy(40); s.call(create, 70) }, "without a stored intent"},
		{"call with a handle", orphaned, func(s *example) { s.call(create, 25); s.destroy(40) }, "without a stored intent"},
		{"call with a PV", bound, func(s *example) { s.call(create, 25) }, "which had a PV"},
		{"call on waking", bound, func(s *example) { s.LeaderResumes = []time.Time{at(24)}; s.call(create, 25) }, ""},
		{"call long after waking", bound, func(s *example) { s.LeaderResumes = []time.Time{at(22)}; s.call(create, 25) }, "which had a PV"},
		{"overlap", bound, func(s *example) { s.call(create, 11) }, "overlapped"},
		{"overlap of two processes", bound, func(s *example) { s.call(create, 11).Connection = 2 }, ""},
		{"overlap with a call given up", bound, func(s *example) { s.Calls[0].CallerGone = true; s.call(create, 11) }, ""},
		{"secret in an event", bound, func(s *example) { s.write("events", "bad password "+secret, 40) }, "a secret is in the update of events"},
		{"secret encoded", bound, func(s *example) { s.write("events", base64.StdEncoding.EncodeToString([]byte(secret)), 40) }, "a secret"},
		{"secret in a log", bound, func(s *example) { s.Logs = []string{secret} }, "a secret is in a log"},
		{"write when quiet", bound, func(s *example) { s.write("persistentvolumes", "", 101) }, "not quiet"},
		{"call when quiet", released, func(s *example) { s.destroy(40); s.call(sampledriver.DeleteVolume, 101) }, "not quiet"},
		{"renewal when quiet", bound, func(s *example) { s.write("leases", "", 101) }, ""},
	})
}

func runCases(t *testing.T, cases []testCase) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			s := test.begin()
			test.then(s)
			err := Check(s.Observations).Err()
			if test.want == "" && err != nil {
				t.Errorf("got %v, want no finding", err)
			}
			if test.want != "" && (err == nil || strings.Count(err.Error(), "\n") != 1 || !strings.Contains(err.Error(), test.want)) {
				t.Errorf("got %v, want one finding with %q", err, test.want)
			}
		})
	}
}

func TestHoldingAnOrdinaryOrphanFails(t *testing.T) {
	for _, reason := range []ledgerv1.Reason{
		ledgerv1.ReasonUntracked, ledgerv1.ReasonImported, ledgerv1.ReasonPossibleDuplicate, ledgerv1.ReasonDeletionUnconfirmed,
		ledgerv1.ReasonPersistentVolumeLost, ledgerv1.ReasonClaimBoundElsewhere, ledgerv1.ReasonStaticPersistentVolume,
		ledgerv1.ReasonStale, ledgerv1.ReasonSharedData, ledgerv1.ReasonPolicyHold, ledgerv1.ReasonRetainPolicy, ledgerv1.ReasonUnresolved,
	} {
		s := orphaned()
		s.hold(reason)
		if err := Check(s.Observations).Err(); err == nil || !strings.Contains(err.Error(), "without a cause") {
			t.Errorf("%s: got %v, want a hold without a cause", reason, err)
		}
	}
}

func TestHeldAreCountedByReason(t *testing.T) {
	s := orphaned()
	s.retainClass()
	s.hold(ledgerv1.ReasonRetainPolicy)
	var sum Result
	sum.Add(Check(s.Observations))
	sum.Add(Check(s.Observations))
	if got, want := sum.String(), "0 leaked, 0 lost, 0 stuck, 0 other violations; held: 2 RetainPolicy"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
