package chaos

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
)

// recreateClass gives the ordinary class other mount options. Other parameters would make the driver
// refuse the names that it has seen, whichever provisioner asked.
func (s *run) recreateClass() {
	class := s.churn.ordinary.DeepCopy()
	s.Delete(class)
	s.letWork()
	class.ObjectMeta = metav1.ObjectMeta{Name: class.Name, Annotations: class.Annotations}
	class.MountOptions = []string{fmt.Sprint("commit=", s.counts["recreated classes"]+1)}
	s.Create(class)
}

func (s *run) changeFlags() {
	s.stopAll()
	s.fsType = map[string]string{"": "xfs", "xfs": ""}[s.fsType]
	s.recorder.Changed(oracle.RequestFlagsChanged)
	s.startAll()
}

// rollBack gives the driver to another provisioner, and takes it back. That one serves a few waiting claims. It also
// serves one that was stuck with our sidecar, whose volume is used and retained, and whose claim and PV then go.
func (s *run) rollBack() {
	const served = 5
	name := fmt.Sprint("rolled-back-", s.counts["rollbacks"])
	s.churn.blocked.Store(name, true)
	stuck := s.Claim(name, s.churn.ordinary).Create()
	s.until("a claim is stuck", func() bool {
		intent := s.recorder.Intent(harness.VolumeName(stuck))
		return intent != nil && intent.Spec.VolumeHandle != ""
	})

	s.stopAll()
	// The driver shares the sidecar's pod, so its calls end too.
	s.Driver.Restart()
	other := s.OtherProvisioner()
	other.TakeLease()
	s.Eventually("eject succeeds", s.PluginEject)
	waiting := 0
	for _, claim := range s.recorder.Claims() {
		if claim.Spec.VolumeName == "" && !s.churn.isBlocked(claim.Name) && waiting < served {
			waiting++
			other.Serve(claim)
		}
	}
	other.Serve(stuck)
	pv := s.WaitBound(stuck)
	s.Must(s.recorder.Write(pv.Spec.CSI.VolumeHandle, name))
	s.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	s.Delete(stuck)
	other.Remove(pv)

	s.recorder.Changed(oracle.RolledBack)
	s.startAll()
}

// pauseDeletions lasts for one or two kills, and for whatever else comes between.
func (s *run) pauseDeletions() {
	harness.Eventually(s.t, "deletions are paused", s.recorder.Pause)
	s.resumeIn = 1 + s.random.IntN(2)
}

func (s *run) resumeIfDue() {
	if s.resumeIn--; s.resumeIn == -1 && s.recorder.Paused() {
		s.resumeDeletions()
	}
}

func (s *run) resumeDeletions() { harness.Eventually(s.t, "deletions are resumed", s.recorder.Resume) }

// inspect runs the commands that only read. What they find depends on the moment, but each must give its report.
func (s *run) inspect() {
	for _, command := range []string{"status", "doctor"} {
		// An API server that has just restarted may not serve intents yet.
		harness.Eventually(s.t, command+" gives its report", func() error {
			var report map[string]any
			err := s.PluginReport(&report, command)
			return cmp.Or(err, harness.Expect(len(report) > 0, "it is empty"))
		})
	}
}
