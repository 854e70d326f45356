package lifecycle_test

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"pgregory.net/rapid"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// story is one volume, which a call in doubt has made, among people who do what
// they like. The real decisions run on it; it only stores what they ask for.
type story struct {
	lifecycle.View
	t *rapid.T

	// These are the truth, which no decision sees.
	used, everHeld, ended, deleted bool
	// pvs are those of the volume, whether or not its handle is known.
	pvs []standing.PV
}

var moves = map[string]func(*story){
	"time passes": func(s *story) {
		s.Now = s.Now.Add(time.Duration(rapid.IntRange(1, 20).Draw(s.t, "minutes")) * time.Minute)
	},
	"the claim goes":   func(s *story) { s.Claim = nil },
	"the claim is new": func(s *story) { s.Claim = &standing.Claim{UID: "another"} },
	"the driver answers": func(s *story) {
		s.Now = s.Now.Add(time.Minute) // The longest backoff.
		s.settle(true)
	},
	"the sidecar restarts": func(s *story) { s.Memory, s.Seen = lifecycle.Memory{}, standing.Seen{Since: s.Now} },
	"the flag changes": func(s *story) {
		s.Memory, s.Seen = lifecycle.Memory{}, standing.Seen{Since: s.Now}
		s.Sidecar.OrphanPolicy = rapid.SampledFrom([]v1alpha1.OrphanPolicy{v1alpha1.OrphanPolicyDelete, v1alpha1.OrphanPolicyHold}).Draw(s.t, "flag")
	},
	"the class changes": func(s *story) {
		s.Class.Reclaim = s.drawPolicy()
		s.Class.Sharing = rapid.SampledFrom([]v1alpha1.DataSharing{v1alpha1.DataSharingNever, v1alpha1.DataSharingPossible}).Draw(s.t, "sharing")
	},
	"the claim is rescued by hand": func(s *story) {
		if s.ClaimWaits() {
			s.Claim.VolumeName, s.Claim.Bound, s.used = "rescue", true, true
		}
	},
	"a PV of its folder is used": func(s *story) { s.MentionedBy, s.used = "folder", true },
	"that PV is dropped":         func(s *story) { s.MentionedBy = "" },
	"a static PV is used": func(s *story) {
		if s.Intent.Spec.VolumeHandle != "" && len(s.pvs) < 2 {
			s.addPV(pv(second, static))
			s.used = true
		}
	},
	"a PV returns from a backup": func(s *story) {
		if s.Intent.Status.Phase == v1alpha1.PhaseRetained && len(s.pvs) == 0 {
			s.addPV(pv(second, released, func(p *standing.PV) { p.Name = "backup" }))
		}
	},
	"a PV changes": func(s *story) {
		if len(s.pvs) == 0 {
			return
		}
		i := rapid.IntRange(0, len(s.pvs)-1).Draw(s.t, "pv")
		switch rapid.SampledFrom([]string{"patch", "release", "remove"}).Draw(s.t, "change") {
		case "patch":
			s.pvs[i].Spec.PersistentVolumeReclaimPolicy = s.drawPolicy()
		case "release":
			s.pvs[i].Status.Phase = corev1.VolumeReleased
			if s.Claim != nil && s.Claim.VolumeName == s.pvs[i].Name {
				s.Claim = nil
			}
		default:
			s.pvs = slices.Delete(s.pvs, i, i+1)
		}
	},
	"another provisioner serves the claim meanwhile": func(s *story) {
		if s.ClaimWaits() {
			s.Now = s.Now.Add(time.Minute)
			s.Claim, s.used, s.Sidecar.AtStart.OtherProvisionerUntil = nil, true, s.Now
			s.Memory, s.Seen = lifecycle.Memory{}, standing.Seen{Since: s.Now}
		}
	},
	"an operator pauses or resumes": func(s *story) { s.Paused = !s.Paused },
	"an operator holds or releases": func(s *story) { s.Intent.Spec.Hold = !s.Intent.Spec.Hold },
	"an operator gives an order": func(s *story) {
		action := rapid.SampledFrom([]v1alpha1.Action{v1alpha1.ActionDelete, v1alpha1.ActionRetry}).Draw(s.t, "order")
		s.Intent.Spec.Order = &v1alpha1.Order{Action: action, IntentUID: s.Intent.UID, IssuedAt: metav1.NewMicroTime(s.Now)}
	},
}

func (s *story) drawPolicy() corev1.PersistentVolumeReclaimPolicy {
	return rapid.SampledFrom([]corev1.PersistentVolumeReclaimPolicy{remove, retain}).Draw(s.t, "policy")
}

func (s *story) addPV(p standing.PV) {
	p.UID = uuid.NewUUID()
	s.pvs = append(s.pvs, p)
}

func (s *story) look() {
	s.PVs, s.NamedPV = nil, nil
	for _, p := range s.pvs {
		if lifecycle.Handle(s.Intent, s.Memory) != "" {
			s.PVs = append(s.PVs, p)
		}
		if p.Name == standing.PVName(s.Intent) {
			s.NamedPV = &p
		}
	}
	s.Seen.ClaimWaiting = s.Seen.ClaimWaiting || s.ClaimWaits()
}

// settle takes steps until both decisions rest. A call fails unless the driver answers.
func (s *story) settle(driverAnswers bool) {
	for steps := 0; !s.ended; steps++ {
		if steps > 30 {
			s.t.Fatalf("the decisions never rest: %+v", s.Intent)
		}
		s.look()
		step := lifecycle.Next(s.View)
		if step.Action == lifecycle.Wait && step.Status == nil {
			step = lifecycle.NextDeletion(s.Facts)
		}
		if step.Status != nil {
			s.Intent.Status, s.Memory.FailedTry = *step.Status, nil
			s.everHeld = s.everHeld || step.Status.Reason.Held() && step.Status.Reason != v1alpha1.ReasonUnresolved && !s.Intent.Spec.Hold
			continue
		}
		switch step.Action {
		case lifecycle.Wait, lifecycle.Postpone, lifecycle.Warn:
			return
		case lifecycle.WriteSpec:
			s.Intent.Spec, s.Memory.UnstoredResult = *step.Spec, nil
		case lifecycle.Refuse:
			s.Intent.Spec.Order = nil
		case lifecycle.Prepare:
			s.Memory.Prepared = true
		case lifecycle.Call:
			s.call(driverAnswers)
		case lifecycle.CreatePV:
			s.addPV(pv(func(p *standing.PV) { p.Spec.PersistentVolumeReclaimPolicy = step.Spec.ReclaimPolicy }))
			s.Claim.VolumeName, s.Claim.Bound, s.used = name, true, true
		case lifecycle.Publish:
			s.Intent.Spec = pvspec.Follow(s.Intent.Spec, s.NamedPV.PersistentVolume)
		case lifecycle.RemovePV:
			s.pvs = slices.DeleteFunc(s.pvs, func(p standing.PV) bool { return standing.Follows(s.Intent, p) })
		case lifecycle.DeleteVolume:
			s.judgeDeletion()
		case lifecycle.Supersede:
			s.ended = true // The copy is held for good.
		default:
			s.t.Fatalf("%s (%s) leaves the volume with no intent", step.Action, step.Why)
		}
	}
}

func (s *story) call(answers bool) {
	if s.used && !s.ClaimWaits() && !standing.Ordered(s.Intent, v1alpha1.ActionDelete) {
		s.t.Fatal("the request of a used volume is replayed")
	}
	if answers {
		made(&s.View)
	} else {
		failedTry(lifecycle.Running, lifecycle.Unchanged)(&s.View)
	}
}

func (s *story) judgeDeletion() {
	s.ended, s.deleted = true, true
	asked := len(s.pvs) > 0
	for _, p := range s.pvs {
		if !p.ReleasedUnderDelete() {
			s.t.Fatalf("deleted under PersistentVolume %s", p.Name)
		}
		asked = asked && (p.Name != "backup" || len(s.pvs) > 1)
	}
	safeClass := s.Class.Reclaim == remove && s.Class.Sharing == v1alpha1.DataSharingNever
	switch {
	case s.Intent.Spec.Hold:
		s.t.Fatal("deleted on hold")
	case s.Paused:
		s.t.Fatal("deleted during a pause")
	case asked || standing.Ordered(s.Intent, v1alpha1.ActionDelete):
	case s.used:
		s.t.Fatal("data is lost")
	case s.everHeld || !safeClass || s.Sidecar.OrphanPolicy != v1alpha1.OrphanPolicyDelete || s.ClaimWaits():
		s.t.Fatal("an orphan is deleted without proof")
	}
}

func tell(t *rapid.T, names []string) *story {
	s := &story{View: view(inDoubt), t: t}
	for _, move := range rapid.SliceOfN(rapid.SampledFrom(names), 10, 30).Draw(t, "moves") {
		if s.settle(false); !s.ended {
			moves[move](s)
		}
	}
	s.settle(false)
	return s
}

// seeded makes a run repeatable, unless -rapid.seed or -rapid.checks asks for another.
func seeded(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestNoStoryLosesData(t *testing.T) {
	seeded(t)
	var deletions int
	rapid.Check(t, func(t *rapid.T) {
		if tell(t, slices.Sorted(maps.Keys(moves))).deleted {
			deletions++
		}
	})
	if t.Logf("%d stories ended in a deletion", deletions); deletions == 0 {
		t.Error("none was judged")
	}
}

func TestOrdinaryOrphanIsAlwaysDeleted(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		s := tell(t, []string{"the claim goes", "the claim is new", "the sidecar restarts"})
		s.Claim = nil
		for range 3 {
			s.Now = s.Now.Add(time.Minute)
			s.settle(true)
		}
		if !s.deleted {
			t.Fatalf("it is %s: %s", s.Intent.Status.Reason, s.Intent.Status.Message)
		}
	})
}
