package e2e_test

import (
	"net/http"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// A proxiedWorld has a filled volume, and a proxy that can stop the sidecar between
// a decision on its caches and the uncached reads that confirm it.
type proxiedWorld struct {
	*harness.World
	api    *proxy.API
	volume string
	class  *storagev1.StorageClass
	claim  *corev1.PersistentVolumeClaim
	pv     *corev1.PersistentVolume
	// pauses has the watches that are withheld, by resource.
	pauses map[string]*proxy.Rule
}

// newProxiedWorld returns once the sidecar has made the reads of its start-up.
func newProxiedWorld(t *testing.T) *proxiedWorld {
	return newProxiedWorldWith(t, sampledriver.Capabilities{})
}

func newProxiedWorldWith(t *testing.T, capabilities sampledriver.Capabilities) *proxiedWorld {
	w, sidecar, api := worldBehindProxyWith(t, capabilities)
	sidecar.WaitLog("Started provisioning")
	s := &proxiedWorld{World: w, api: api, volume: addUnrecordedVolume(w)}
	w.Driver.Fill(s.volume)
	return s
}

// stopAt returns once cause has led the sidecar to a request, which is held.
func (s *proxiedWorld) stopAt(verb, resource string, cause func()) *proxy.Rule {
	stop := s.api.Hold(proxy.Before, proxy.Requests(resource, verb))
	cause()
	stop.Wait(1)
	return stop
}

func (s *proxiedWorld) freezeCaches() {
	s.pauses = map[string]*proxy.Rule{}
	for _, resource := range []string{ledgerv1.Plural, "persistentvolumes", "persistentvolumeclaims", "storageclasses"} {
		s.pauses[resource] = s.api.PauseWatches(resource)
	}
}

// wantKeptAfter makes a change that no cache sees, and lets the sidecar go on.
func (s *proxiedWorld) wantKeptAfter(stop *proxy.Rule, change func(*proxiedWorld)) {
	s.freezeCaches()
	change(s)
	stop.Release()
	s.Driver.WantKept(s.volume)
}

// failReads does not affect the request that is held already.
func (s *proxiedWorld) failReads(resource string) {
	s.api.Answer(http.StatusInternalServerError, proxy.Requests(resource, "get", "list"))
}

// record stores the intent of a volume whose PV was deleted under Retain, unless an edit changes that.
func (s *proxiedWorld) record(name, handle string, edits ...func(*ledgerv1.IntentSpec)) *harness.Intent {
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	s.Refresh(system)
	intent := &harness.Intent{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: ledgerv1.Labels(s.DriverName)},
		Spec: ledgerv1.IntentSpec{
			Driver: s.DriverName, ClusterID: system.UID, RecordedAt: metav1.NowMicro(), Origin: ledgerv1.OriginAdopted,
			Size: resource.MustParse("1Gi"), ReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			VolumeHandle: handle, Published: &ledgerv1.Publication{Name: "gone", UID: "gone"},
		},
	}
	for _, edit := range edits {
		edit(&intent.Spec)
	}
	s.Create(intent)
	return intent
}

func (s *proxiedWorld) retainElsewhere() { s.record(s.Name("same-handle"), s.volume) }

// claimInDoubt has the backend make a claim's volume and deny it, until the rule is released.
func (s *proxiedWorld) claimInDoubt(class harness.ClassBuilder, code codes.Code) harness.Rule {
	fault := s.Driver.FailCreates(sampledriver.AfterEffect, code)
	s.class = class.Create()
	s.claim = s.Claim("data", s.class).Create()
	s.WaitIntentWhere(s.claim, "has failed", func(intent *harness.Intent) bool { return intent.Status.LastError != nil })
	s.volume = s.Driver.WaitVolumeOf(s.claim)
	s.Driver.Fill(s.volume)
	return fault
}

func TestOrphanIsKeptForWhatNoCacheShows(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*proxiedWorld){
		"another intent": (*proxiedWorld).retainElsewhere,
		"a hold on the class": func(s *proxiedWorld) {
			s.Update(s.class, func() { s.class.Annotations = map[string]string{ledgerv1.OrphanPolicyAnnotation: "Hold"} })
		},
		"a PV of its folder": (*proxiedWorld).addFolderPV,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			s.wantKeptAfter(s.stopAt("list", "persistentvolumes", s.orphan().Release), change)
		})
	}
}

// orphan loses a claim whose volume is in doubt, until the rule is released.
func (s *proxiedWorld) orphan() harness.Rule {
	fault := s.claimInDoubt(s.Class("standard"), codes.Unavailable)
	s.Delete(s.claim)
	s.WaitIntent(s.claim, ledgerv1.PhaseOrphaned)
	return fault
}

func (s *proxiedWorld) addFolderPV() {
	s.CreateStaticPV("folder", "", func(pv *corev1.PersistentVolume) {
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/volumes/" + s.volume}}
	})
}

func isMark(r proxy.Request) bool {
	intent, ok := r.Object.(*harness.Intent)
	return ok && intent.Spec.Discarded
}

// The mark may wait long for its turn, so what has come since the check must still count.
func TestVolumeIsKeptForWhatComesWhileItIsMarked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start  func(*proxiedWorld)
		change func(*proxiedWorld)
	}{
		"a PV for an orphan":          {func(s *proxiedWorld) { s.orphan().Release() }, (*proxiedWorld).addPV},
		"a PV of an orphan's folder":  {func(s *proxiedWorld) { s.orphan().Release() }, (*proxiedWorld).addFolderPV},
		"a PV for a Released":         {func(s *proxiedWorld) { s.release(s.volume); s.setDelete() }, (*proxiedWorld).addPV},
		"Retain for a Released":       {func(s *proxiedWorld) { s.release(s.volume); s.setDelete() }, func(s *proxiedWorld) { s.SetReclaimPolicy(s.pv, corev1.PersistentVolumeReclaimRetain) }},
		"an attachment of a Released": {func(s *proxiedWorld) { s.release(s.volume); s.setDelete() }, func(s *proxiedWorld) { s.Attach(s.pv, "node") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorldWith(t, sampledriver.Capabilities{Publish: true})
			mark := s.api.Hold(proxy.After, isMark)
			c.start(s)
			mark.Wait(1)
			c.change(s)
			// A claim that is served shows that the PV watch has caught up.
			later, _ := s.Claim("later", s.Class("later").Create()).Bind()
			s.WaitIntent(later, ledgerv1.PhaseBound)
			mark.Release()
			s.Driver.WantKept(s.volume)
		})
	}
}

// The mark is written before every call, even if it is there, so that any change fails it.
func TestDiscardedVolumeIsKeptOnceItsIntentNoLongerAsks(t *testing.T) {
	t.Parallel()
	forget := func(s *proxiedWorld, intent *harness.Intent) { s.Delete(intent) }
	withdraw := func(s *proxiedWorld, intent *harness.Intent) { s.Update(intent, func() { intent.Spec.Order = nil }) }
	for name, c := range map[string]struct {
		verb, resource string
		change         func(*proxiedWorld, *harness.Intent)
	}{
		"forgotten while PVs are listed":       {"list", "persistentvolumes", forget},
		"order withdrawn while PVs are listed": {"list", "persistentvolumes", withdraw},
		"forgotten after the check":            {"update", ledgerv1.Plural, forget},
		"order withdrawn after the check":      {"update", ledgerv1.Plural, withdraw},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			intent := s.record(s.Name("imported"), s.volume, func(spec *ledgerv1.IntentSpec) { spec.ClusterID, spec.Discarded = "another", true })
			s.WaitFor(intent, "is held", func() bool { return intent.Status.Reason == ledgerv1.ReasonDeletionUnconfirmed })
			stop := s.stopAt(c.verb, c.resource, func() { s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete}) })
			s.wantKeptAfter(stop, func(s *proxiedWorld) { c.change(s, intent) })
		})
	}
}

func TestOrderIsRefusedForWhatNoCacheShows(t *testing.T) {
	t.Parallel()
	t.Run("a PV", func(t *testing.T) {
		t.Parallel()
		s := newProxiedWorld(t)
		intent, volume := retainVolume(s.World)
		s.api.PauseWatches("persistentvolumes")
		s.CreateStaticPV("rescued", volume)
		s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionRestore})
		s.WaitFor(intent, "has no order", func() bool { return intent.Spec.Order == nil })
		if pvs := len(s.PVs()); pvs != 1 || intent.Status.RefusedOrder == nil {
			t.Errorf("the volume has %d PVs and the refusal is %+v, want one of each", pvs, intent.Status.RefusedOrder)
		}
	})
	t.Run("an intent with the same handle", func(t *testing.T) {
		t.Parallel()
		s := newProxiedWorld(t)
		intent := s.record(s.Name("copy"), "", func(spec *ledgerv1.IntentSpec) {
			spec.Origin, spec.Published, spec.InDoubt = ledgerv1.OriginSuperseded, nil, true
		})
		stop := s.stopAt("list", ledgerv1.Plural, func() { s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete, VolumeHandle: s.volume}) })
		s.wantKeptAfter(stop, (*proxiedWorld).retainElsewhere)
		s.WaitFor(intent, "has an answer", func() bool { return intent.Spec.Order == nil || intent.Spec.VolumeHandle != "" })
		if intent.Spec.VolumeHandle != "" {
			t.Error("the intent has taken another's handle, for good")
		}
	})
}

// Closing the intent would leave a volume that nothing names.
func TestIntentDoesNotGiveWayToWhatOnlyACacheShows(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(*proxiedWorld) client.Object{
		"a PV":      func(s *proxiedWorld) client.Object { return s.CreateStaticPV("other", s.volume) },
		"an intent": func(s *proxiedWorld) client.Object { return s.record(s.Name("other"), s.volume) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			intent := s.record(s.Name("orphan"), s.volume, func(spec *ledgerv1.IntentSpec) { spec.Origin, spec.Published = ledgerv1.OriginAudit, nil })
			s.WaitFor(intent, "is held", func() bool { return intent.Status.Reason.Held() })
			stop := s.api.Hold(proxy.Before, proxy.Requests(ledgerv1.Plural, "get", "list"))
			other := create(s)
			stop.Wait(1)
			s.wantKeptAfter(stop, func(s *proxiedWorld) { s.DeleteAndWait(other) })
			if !slices.ContainsFunc(s.Intents(), func(left harness.Intent) bool { return left.UID == intent.UID }) {
				t.Errorf("nothing names volume %s", s.volume)
			}
		})
	}
}

func TestRequestIsNotReplayedOverWhatNoCacheShows(t *testing.T) {
	t.Parallel()
	givePV := func(s *proxiedWorld) {
		s.CreateStaticPV("same-name", s.volume, func(pv *corev1.PersistentVolume) { pv.Name = harness.VolumeName(s.claim) })
	}
	for name, change := range map[string]func(*proxiedWorld){
		"a PV": givePV,
		"a PV and no intent": func(s *proxiedWorld) {
			givePV(s)
			s.pauses[ledgerv1.Plural].Release()
			s.Delete(&s.IntentsOf(s.claim)[0])
		},
		"a handle": func(s *proxiedWorld) {
			intent := &s.IntentsOf(s.claim)[0]
			s.Update(intent, func() { intent.Spec.VolumeHandle = s.volume })
		},
		"a binding": func(s *proxiedWorld) {
			s.Update(s.claim, func() {
				s.claim.Spec.VolumeName, s.claim.Annotations["pv.kubernetes.io/bind-completed"] = harness.VolumeName(s.claim), "yes"
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			fault := s.claimInDoubt(s.Class("standard"), codes.Internal)
			retry := s.stopAt("get", ledgerv1.Plural, func() {})
			fault.Release()
			s.Driver.SetModes(sampledriver.Modes{DestructiveReplay: true})
			s.wantKeptAfter(retry, change)
		})
	}
}

func TestAnotherProvisionersPVInAnotherZoneLeavesOurVolumeOnTheLedger(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Topology: true}})
	sidecar := w.StartSidecar()
	claim, volume := sidecar.KillDuringCreate(w.Claim("data", w.Class("standard").AllowedZones("a").Create()))
	w.Driver.Fill(volume)
	w.CreateStaticPV("theirs", addUnrecordedVolume(w), harness.ProvisionedBy(w.DriverName), func(pv *corev1.PersistentVolume) {
		pv.Name = harness.VolumeName(claim)
		pv.Spec.NodeAffinity = harness.ZoneAffinity(w.ZoneKey(), "b")
	})

	sidecar.Restart()
	intent := w.WaitIntentWhere(claim, "is settled", func(intent *harness.Intent) bool { return intent.Status.Phase != ledgerv1.PhasePending })
	if intent.Status.Reason != ledgerv1.ReasonPossibleDuplicate {
		t.Errorf("no intent accounts for volume %s: the claim's is %s", volume, intent.Status.Phase)
	}
	w.Driver.WantIntact(volume)
}

func TestClaimWhoseVolumeNameIsAnothersIsToldAndGetsNoCall(t *testing.T) {
	t.Parallel()
	s := newProxiedWorld(t)
	classes := s.api.PauseWatches("storageclasses")
	claim := s.Claim("data", s.Class("standard").Create()).Create()
	s.record(harness.VolumeName(claim), s.volume, func(spec *ledgerv1.IntentSpec) {
		spec.Claim = &ledgerv1.ClaimReference{Namespace: s.Namespace, Name: "other", UID: "other"}
	})
	classes.Release()
	s.WaitEvent(claim, "ProvisioningFailed", "belongs to another claim")
	wantCreateCalls(t, s.World, claim, 0)
}

func TestVolumeThatIgnoresItsSourceIsDeletedAtOnceAndTheClaimStartsAfresh(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Clone: true}})
	w.StartSidecar("--orphan-grace-period=1h")
	class := w.Class("standard").Create()
	source, sourcePV := w.Claim("source", class).Bind()
	w.Driver.WriteData(sourcePV.Spec.CSI.VolumeHandle, "original")

	w.Driver.SetModes(sampledriver.Modes{Reply: backend.ReplySourceIgnored})
	deletion := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
	clone := w.Claim("clone", class).CloneOf(source).Create()
	deletion.Wait(1)
	w.WaitEvent(clone, "ProvisioningFailed", string(ledgerv1.DefectSourceIgnored))
	if pvs := len(w.PVs()); pvs != 1 {
		t.Errorf("there are %d PVs, want the source's alone", pvs)
	}

	w.Driver.SetModes(sampledriver.Modes{})
	deletion.Release()
	w.Driver.WantData(w.WaitBound(clone).Spec.CSI.VolumeHandle, "original")
	w.Driver.WaitVolumes(2)
	w.Delete(source, clone)
	w.WaitEmpty()
}
