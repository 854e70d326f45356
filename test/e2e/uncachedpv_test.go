package e2e_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// release gives a volume the world's PV, which was Released an hour ago. Its policy is Retain unless an edit changes that.
func (s *proxiedWorld) release(volume string, edits ...func(*corev1.PersistentVolume)) {
	s.pv = s.CreateStaticPV("released", volume, append(edits, releasedBy(s.World))...)
	s.WaitReleased(s.pv)
	s.dateRelease(-time.Hour)
}

func (s *proxiedWorld) dateRelease(fromNow time.Duration) {
	s.UpdateStatus(s.pv, func() { s.pv.Status.LastPhaseTransitionTime = new(metav1.NewTime(time.Now().Add(fromNow))) })
}

func (s *proxiedWorld) setDelete() { s.SetReclaimPolicy(s.pv, corev1.PersistentVolumeReclaimDelete) }

func (s *proxiedWorld) addPV() { s.CreateStaticPV("second", s.volume) }

// recordUnanswered stores an intent of the PV's name that has no handle yet.
func (s *proxiedWorld) recordUnanswered() *harness.Intent {
	return s.record(s.pv.Name, "", func(spec *ledgerv1.IntentSpec) {
		spec.Origin, spec.VolumeName, spec.Published = ledgerv1.OriginProvisioned, s.pv.Name, nil
	})
}

func TestReleasedPVThatIsNotWhollyOursKeepsItsVolume(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ provisionerPrefix, driverPrefix string }{
		"another provisioner": {provisionerPrefix: "other."},
		"another driver":      {driverPrefix: "other."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			s.release(s.volume, harness.ProvisionedBy(c.provisionerPrefix+s.DriverName), func(pv *corev1.PersistentVolume) {
				pv.Spec.CSI.Driver = c.driverPrefix + s.DriverName
			})
			s.setDelete()
			s.Driver.WantKept(s.volume)
		})
	}
}

func TestReleasedVolumeIsKeptForWhatNoCacheShows(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*proxiedWorld){
		"a second PV":       (*proxiedWorld).addPV,
		"a retained intent": (*proxiedWorld).retainElsewhere,
		"an intent that has yet to note the PV": func(s *proxiedWorld) {
			s.Update(s.pv, func() { harness.ProvisionedBy(s.DriverName)(s.pv) })
			s.recordUnanswered()
		},
		"a read that fails": func(s *proxiedWorld) { s.failReads("persistentvolumes") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			s.release(s.volume)
			s.wantKeptAfter(s.stopAt("list", "persistentvolumes", s.setDelete), change)
		})
	}
}

// The mark stands in for a listing of intents, on a repeat too.
func TestDeletionWaitsForTheWatchOfIntents(t *testing.T) {
	t.Parallel()
	for name, failures := range map[string]int{"first try": 0, "repeat": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			s.release(s.volume)
			fault := s.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal})
			var marks atomic.Int32
			mark := s.api.Hold(proxy.Before, func(r proxy.Request) bool { return isMark(r) && int(marks.Add(1)) > failures })
			s.setDelete()
			mark.Wait(1)
			fault.Release()

			pause := s.api.PauseWatches(ledgerv1.Plural)
			s.retainElsewhere()
			mark.Release()
			s.Driver.WantNoMoreCalls(sampledriver.DeleteVolume)
			pause.Release()
			s.WaitGone(s.pv)
			s.Driver.WantFilled(s.volume)
		})
	}
}

func TestHoldWhileTheGateWaitsForItsWatchStopsTheCall(t *testing.T) {
	t.Parallel()
	s := newProxiedWorld(t)
	s.release(s.volume)
	mark := s.api.Hold(proxy.After, isMark)
	pause := s.api.PauseWatches(ledgerv1.Plural)
	s.setDelete()
	mark.Wait(1)
	intent := &s.Intents()[0]
	s.Update(intent, func() { intent.Spec.Hold = true })
	mark.Release()
	pause.Release()
	s.Driver.WantKept(s.volume)
}

// Without this feature of client-go, a cache does not know its version.
func TestGateNeedsNoAtomicFIFO(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	w.StartSidecarWith(harness.SidecarOptions{Env: []string{"KUBE_FEATURE_AtomicFIFO=false"}})
	claim, _ := w.Claim("data", w.Class("standard").Create()).Bind()
	w.Delete(claim)
	w.WaitEmpty()
}

func TestPVMadeWhileItsVolumeWaitsInABatchKeepsIt(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	s := &proxiedWorld{World: w, api: proxy.StartAPI(t, w.Cluster.SidecarKubeconfig)}
	volumes := []string{addUnrecordedVolume(w), addUnrecordedVolume(w)}
	for _, volume := range volumes {
		w.Driver.Fill(volume)
		s.pv = w.CreateStaticPV(volume, volume, harness.UnderDelete, releasedBy(w))
		w.WaitReleased(s.pv)
		s.dateRelease(-time.Hour)
	}
	call := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume, Count: 1})
	w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: s.api.Kubeconfig, Flags: []string{"--worker-threads=1"}})
	call.Wait(1)
	first := w.Driver.Calls(sampledriver.DeleteVolume, "")[0].Request.(*csi.DeleteVolumeRequest).GetVolumeId()
	second := volumes[1-slices.Index(volumes, first)]

	s.api.PauseWatches("persistentvolumes")
	w.CreateStaticPV("rescued", second)
	w.Consistently("the second waits until the listing is old", cluster.MaxLag, func() error {
		return harness.Expect(len(w.Driver.Calls(sampledriver.DeleteVolume, "")) == 1, "it was called for")
	})
	call.Release()
	w.Driver.WantKept(second)
}

func TestReleasedVolumeWaitsForAnIntentThatGetsItsHandleAfterTheCheck(t *testing.T) {
	t.Parallel()
	s := newProxiedWorld(t)
	s.release(s.volume)
	s.wantKeptAfter(s.stopAt("create", ledgerv1.Plural, s.setDelete), func(s *proxiedWorld) {
		intent := s.recordUnanswered()
		s.Update(intent, func() { intent.Spec.VolumeHandle = s.volume })
	})
}

func TestChecksOfOnePVDoNotCountForItsSuccessor(t *testing.T) {
	t.Parallel()
	s := newProxiedWorld(t)
	s.addPV()
	s.release(addUnrecordedVolume(s.World))
	s.wantKeptAfter(s.stopAt("list", "persistentvolumes", s.setDelete), func(s *proxiedWorld) {
		s.ForceDelete(s.pv)
		s.release(s.volume, harness.UnderDelete)
	})
}

func TestChecksOfARetainedPVDoNotCountOnceItsPolicyIsDelete(t *testing.T) {
	t.Parallel()
	s := newProxiedWorld(t)
	s.release(s.volume)
	stop := s.stopAt("get", ledgerv1.Plural, func() { s.Update(s.pv, func() { harness.Finalized(s.pv) }) })
	s.wantKeptAfter(stop, func(s *proxiedWorld) {
		s.addPV()
		s.setDelete()
	})
}

func TestPVThatChangesWhileItsSecretIsReadKeepsItsVolume(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*proxiedWorld){
		"retained": func(s *proxiedWorld) { s.SetReclaimPolicy(s.pv, corev1.PersistentVolumeReclaimRetain) },
		"replaced": func(s *proxiedWorld) {
			s.ForceDelete(s.pv)
			s.release("another", harness.UnderDelete)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			secret := s.CreateSecret("backend", map[string]string{"key": "value"})
			s.release(s.volume, func(pv *corev1.PersistentVolume) {
				const stem = "volume.kubernetes.io/provisioner-deletion-secret-"
				pv.Annotations = map[string]string{stem + "namespace": secret.Namespace, stem + "name": secret.Name}
			})
			s.wantKeptAfter(s.stopAt("get", "secrets", s.setDelete), change)
		})
	}
}

func TestPVTurnedToDeleteAsItsFinalizerIsDroppedStillLosesItsVolume(t *testing.T) {
	t.Parallel()
	s := newProxiedWorld(t)
	stop := s.stopAt("patch", "persistentvolumes", func() { s.release(s.volume, harness.Finalized) })
	s.Delete(s.pv)
	s.setDelete()
	stop.Release()

	s.WaitGone(s.pv)
	if left := s.Driver.Volumes(); len(left) > 0 {
		t.Errorf("the PV is gone under the policy Delete, and volume %s is not", left[0].ID)
	}
}

func TestPVThatTakesTheNameOfAReclaimedOneIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"delete", "patch"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			s.release(addUnrecordedVolume(s.World))
			stop := s.stopAt(verb, "persistentvolumes", func() {
				s.Update(s.pv, func() {
					harness.UnderDelete(s.pv)
					harness.Finalized(s.pv)
				})
			})
			s.ForceDelete(s.pv)
			successor := s.CreateStaticPV("released", s.volume, harness.UnderDelete, harness.Finalized)
			stop.Release()

			s.Eventually("the request is answered", func() error {
				return harness.Expect(slices.ContainsFunc(s.api.Writes(), proxy.Requests("persistentvolumes", verb)), "it is not")
			})
			if s.Refresh(successor); successor.DeletionTimestamp != nil || !slices.Contains(successor.Finalizers, harness.PVFinalizer) {
				t.Errorf("the new PV has the deletion time %v and the finalizers %v", successor.DeletionTimestamp, successor.Finalizers)
			}
		})
	}
}
