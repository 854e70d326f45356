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

func born[T client.Object](second int, object T) []Life[T] {
	return []Life[T]{{Versions: []Version[T]{{object, at(second)}}}}
}

func change[T client.Object](lives []Life[T], second int, edit func(T)) {
	object := lives[0].last().DeepCopyObject().(T)
	edit(object)
	lives[0].Versions = append(lives[0].Versions, Version[T]{object, at(second)})
}

// A story is evidence that is told a step at a time.
type story struct{ Evidence }

// call takes two seconds.
func (s *story) call(method string, second int) *sampledriver.Call {
	moment := func(second int) sampledriver.Moment {
		return sampledriver.Moment{Seq: uint64(second), Time: at(second)}
	}
	s.Calls = append(s.Calls, sampledriver.Call{
		Method: method, Name: name, Connection: 1, Start: moment(second), End: moment(second + 2), Response: &csi.CreateVolumeResponse{},
	})
	return &s.Calls[len(s.Calls)-1]
}

// made has a Pending claim and intent, and a volume since second 10.
func made() *story {
	s := &story{Evidence{Terms: Terms{Secrets: []string{secret}}, Volumes: []sampledriver.Volume{volume}, QuietFrom: at(100)}}
	s.Classes = born(0, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast"}})
	s.Claims = born(0, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data", UID: "1"},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new("fast")},
	})
	s.Intents = born(6, &harness.Intent{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "intent"},
		Spec:       ledgerv1.IntentSpec{VolumeName: name, Class: &ledgerv1.ClassReference{Name: "fast"}},
	})
	s.Writes = []proxy.Request{{Verb: "create", Resource: ledgerv1.Plural, Start: at(5), Result: s.Intents[0].last()}}
	s.call(sampledriver.CreateVolume, 10).Created = s.Volumes
	return s
}

// bound goes on to second 21.
func bound() *story {
	s := made()
	s.PVs = born(20, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "pv", Finalizers: []string{pvFinalizer}, Annotations: map[string]string{provisionedBy: "driver"}},
		Spec: corev1.PersistentVolumeSpec{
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
func released() *story {
	s := bound()
	s.Claims[0].Gone = at(30)
	change(s.PVs, 30, func(pv *corev1.PersistentVolume) {
		pv.Status.Phase, pv.Status.LastPhaseTransitionTime = corev1.VolumeReleased, &metav1.Time{Time: at(30)}
	})
	return s
}

// orphaned has lost its claim, and learnt the handle, by second 20.
func orphaned() *story {
	s := made()
	s.Claims[0].Gone = at(15)
	change(s.Intents, 20, func(i *harness.Intent) { i.Spec.VolumeHandle, i.Status.Phase = handle, ledgerv1.PhaseOrphaned })
	return s
}

// destroy deletes the volume, and at second 60 its intent and PV.
func (s *story) destroy(second int) {
	s.call(sampledriver.DeleteVolume, second).Destroyed = s.Volumes
	s.Volumes, s.Intents[0].Gone = nil, at(60)
	for i := range s.PVs {
		s.PVs[i].Gone = at(60)
	}
}

func (s *story) hold(reason ledgerv1.Reason) {
	change(s.Intents, 50, func(i *harness.Intent) { i.Status.Phase, i.Status.Reason = ledgerv1.PhaseOrphaned, reason })
}

func (s *story) retainPV(second int) {
	change(s.PVs, second, func(pv *corev1.PersistentVolume) { pv.Spec.PersistentVolumeReclaimPolicy, pv.Finalizers = retain, nil })
}

func (s *story) retainClass() { s.Classes[0].last().ReclaimPolicy = new(retain) }

func (s *story) discard() { change(s.Intents, 30, func(i *harness.Intent) { i.Spec.Discarded = true }) }

func (s *story) write(resource, body string, second int) {
	s.Writes = append(s.Writes, proxy.Request{Verb: "update", Resource: resource, Body: []byte(body), Start: at(second)})
}

func TestJudge(t *testing.T) {
	const create = sampledriver.CreateVolume
	for _, test := range []struct {
		name  string
		begin func() *story
		then  func(*story)
		// want is part of the one finding, or empty for none.
		want string
	}{
		{"bound", bound, func(*story) {}, ""},
		{"reclaimed", released, func(s *story) { s.destroy(40) }, ""},
		{"deleted before its release", released, func(s *story) { s.destroy(25) }, "lost: DeleteVolume"},
		{"deleted under Retain", released, func(s *story) { s.retainPV(32); s.destroy(40) }, "lost: DeleteVolume"},
		{"retained too late", released, func(s *story) { s.retainPV(39); s.destroy(40) }, ""},
		{"retained before the process began", released, func(s *story) { s.retainPV(39); s.destroy(40); s.Calls[1].Connection = 2 }, "lost: DeleteVolume"},
		{"deleted after its PV", released, func(s *story) { s.destroy(40); s.PVs[0].Gone = at(32) }, "lost: DeleteVolume"},
		{"deleted under a second PV", released, func(s *story) { s.PVs = append(s.PVs, bound().PVs...); s.destroy(40) }, "lost: DeleteVolume"},
		{"deleted on an order", released, func(s *story) {
			s.retainPV(32)
			s.Intents[0].last().Spec.Order = &ledgerv1.Order{Action: ledgerv1.ActionDelete}
			s.destroy(40)
		}, ""},
		{"wiped", bound, func(s *story) { s.Calls[0].Wiped = []string{handle} }, "lost: CreateVolume"},
		{"PV without a volume", bound, func(s *story) { s.Volumes = nil }, "lost: PV"},
		{"data changed", bound, func(s *story) { s.Data = map[string]Data{handle: {Written: "mine"}} }, "lost: volume"},

		{"forgotten", orphaned, func(s *story) { s.Intents[0].Gone = at(30) }, "leaked: volume vol-1"},
		{"second volume of a name", bound, func(s *story) { s.Volumes = append(s.Volumes, sampledriver.Volume{ID: "vol-2", Name: name}) }, "leaked: volume vol-2"},
		{"retained off the ledger", released, func(s *story) { s.retainPV(32); s.PVs[0].Gone, s.Intents[0].Gone = at(40), at(40) }, "leaked"},
		{"retained with no ledger", released, func(s *story) { s.retainPV(32); s.PVs[0].Gone, s.Intents, s.NoLedger = at(40), nil, true }, ""},
		{"leaked with no ledger", released, func(s *story) { s.PVs[0].Gone, s.Intents, s.NoLedger = at(40), nil, true }, "leaked"},

		{"held for its class", orphaned, func(s *story) { s.retainClass(); s.hold(ledgerv1.ReasonRetainPolicy) }, ""},
		{"held for a class that deletes", orphaned, func(s *story) { s.hold(ledgerv1.ReasonRetainPolicy) }, "without a cause"},
		{"held by nobody", orphaned, func(s *story) { s.hold(ledgerv1.ReasonPolicyHold) }, "without a cause"},
		{"held as stale", orphaned, func(s *story) { s.hold(ledgerv1.ReasonStale) }, "without a cause"},
		{"held as the test expects", orphaned, func(s *story) { s.hold(ledgerv1.ReasonStale); s.Holds = []ledgerv1.Reason{ledgerv1.ReasonStale} }, ""},
		{"superseded though never turned down", orphaned, func(s *story) {
			s.Intents[0].last().Spec.Origin = ledgerv1.OriginSuperseded
			s.hold(ledgerv1.ReasonPossibleDuplicate)
		}, "without a cause"},
		{"unresolved", made, func(s *story) { s.Claims, s.Calls[0].Response = nil, nil; s.hold(ledgerv1.ReasonUnresolved) }, ""},
		{"unresolved though answered", made, func(s *story) { s.Claims = nil; s.hold(ledgerv1.ReasonUnresolved) }, "without a cause"},
		{"held for a PV that vanished", released, func(s *story) { s.PVs[0].Gone = at(40); s.hold(ledgerv1.ReasonPersistentVolumeLost) }, ""},
		{"held for a PV that the sidecar let go", released, func(s *story) {
			change(s.PVs, 39, func(pv *corev1.PersistentVolume) { pv.Finalizers = nil })
			s.Writes, s.PVs[0].Gone = append(s.Writes, proxy.Request{Result: s.PVs[0].last()}), at(40)
			s.hold(ledgerv1.ReasonPersistentVolumeLost)
		}, "without a cause"},
		{"discarded", orphaned, func(s *story) { s.discard(); s.destroy(40) }, ""},
		{"deleted unmarked", orphaned, func(s *story) { s.destroy(40) }, "without the discarded mark"},
		{"discarded under Retain", orphaned, func(s *story) { s.retainClass(); s.discard(); s.destroy(40) }, "its class retains"},

		{"claim not served", made, func(s *story) { s.Intents, s.Calls, s.Volumes = nil, nil, nil }, "stuck: claim"},
		{"claim without a class", made, func(s *story) { s.Intents, s.Calls, s.Volumes, s.Classes = nil, nil, nil, nil }, ""},
		{"claim terminating", bound, func(s *story) { s.Claims[0].last().DeletionTimestamp = &metav1.Time{} }, "stuck: claim"},
		{"PV not reclaimed", released, func(*story) {}, "stuck: PV"},
		{"PV unprotected", bound, func(s *story) { s.PVs[0].last().Finalizers = nil }, "stuck: PV"},
		{"PV forgotten", bound, func(s *story) { s.Intents[0].Gone = at(40) }, "has no intent"},
		{"orphan not deleted", orphaned, func(*story) {}, "stuck: intent"},
		{"intent Pending", bound, func(s *story) { s.Intents[0].last().Status.Phase = ledgerv1.PhasePending }, "stuck: intent"},
		{"intent Bound to nothing", released, func(s *story) { s.PVs[0].Gone = at(40) }, "stuck: intent"},
		{"intent Retained under Delete", bound, func(s *story) { s.Intents[0].last().Status.Phase = ledgerv1.PhaseRetained }, "stuck: intent"},
		{"source still protected", bound, func(s *story) { s.Claims[0].last().Finalizers = []string{ledgerv1.SourceFinalizer} }, "keeps the finalizers"},
		{"finalizer on an intent", bound, func(s *story) { s.Intents[0].last().Finalizers = []string{"any"} }, "keeps the finalizers"},

		{"call before the record", bound, func(s *story) { s.Writes[0].Start = at(11) }, "without a stored intent"},
		{"call after the record", orphaned, func(s *story) { s.discard(); s.destroy(40); s.call(create, 70) }, "without a stored intent"},
		{"call with a handle", orphaned, func(s *story) { s.discard(); s.call(create, 25); s.destroy(40) }, "without a stored intent"},
		{"call with a PV", bound, func(s *story) { s.call(create, 25) }, "which had a PV"},
		{"call on waking", bound, func(s *story) { s.Wakings = []time.Time{at(24)}; s.call(create, 25) }, ""},
		{"call long after waking", bound, func(s *story) { s.Wakings = []time.Time{at(22)}; s.call(create, 25) }, "which had a PV"},
		{"overlap", bound, func(s *story) { s.call(create, 11) }, "overlapped"},
		{"overlap of two processes", bound, func(s *story) { s.call(create, 11).Connection = 2 }, ""},
		{"overlap with a call given up", bound, func(s *story) { s.Calls[0].CallerGone = true; s.call(create, 11) }, ""},
		{"secret in an event", bound, func(s *story) { s.write("events", "bad password "+secret, 40) }, "a secret is in the update of events"},
		{"secret encoded", bound, func(s *story) { s.write("events", base64.StdEncoding.EncodeToString([]byte(secret)), 40) }, "a secret"},
		{"secret in a log", bound, func(s *story) { s.Logs = []string{secret} }, "a secret is in a log"},
		{"write when quiet", bound, func(s *story) { s.write("persistentvolumes", "", 101) }, "not quiet"},
		{"call when quiet", released, func(s *story) { s.destroy(40); s.call(sampledriver.DeleteVolume, 101) }, "not quiet"},
		{"renewal when quiet", bound, func(s *story) { s.write("leases", "", 101) }, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := test.begin()
			test.then(s)
			err := Judge(s.Evidence).Err()
			if test.want == "" && err != nil {
				t.Errorf("got %v, want no finding", err)
			}
			if test.want != "" && (err == nil || strings.Count(err.Error(), "\n") != 1 || !strings.Contains(err.Error(), test.want)) {
				t.Errorf("got %v, want one finding with %q", err, test.want)
			}
		})
	}
}

func TestHeldAreCountedByReason(t *testing.T) {
	s := orphaned()
	s.retainClass()
	s.hold(ledgerv1.ReasonRetainPolicy)
	var sum Verdict
	sum.Add(Judge(s.Evidence))
	sum.Add(Judge(s.Evidence))
	if got, want := sum.String(), "0 leaked, 0 lost, 0 stuck, 0 other breaches; held: 2 RetainPolicy"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
