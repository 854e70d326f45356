package crash

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// A restart fills the caches anew, so no point of the sweep shows whether the gate makes uncached reads.
func TestWaitThatNoWatchHasShown(t *testing.T) {
	t.Parallel()
	for resource, impose := range map[string]func(*run, *subject){
		ledgerv1.PausePlural: func(r *run, _ *subject) { r.Must(r.recorder.Pause()) },
		"storageclasses": func(r *run, s *subject) {
			r.Update(s.class, func() { metav1.SetMetaDataAnnotation(&s.class.ObjectMeta, ledgerv1.DeletionDelayAnnotation, longDelay) })
		},
	} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()
			r := start(t, plan{scenario: scenario{play: (*run).putInUse}, policy: corev1.PersistentVolumeReclaimDelete}, []outage{nothing})
			s, stale := r.subjects[0], r.api.PauseWatches(resource)
			impose(r, s)
			stale.Wait(1)
			r.deleteClaims()
			pv := r.pvOf(s)
			r.WaitReleased(pv)
			r.Driver.WantKept(s.handle)

			stale.Release()
			r.Must(r.settle().Err())
			r.Driver.WantIntact(s.handle)
		})
	}
}
