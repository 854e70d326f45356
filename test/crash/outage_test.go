package crash

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// An outage is what happens to a claim while the sidecar is stopped.
type outage struct {
	name string
	// needsClaim and needsDelete mark what would be the same as "nothing" with no claim, or under Retain.
	needsClaim, needsDelete bool
	ownNamespace            bool
	// happen reports false if the point leaves it nothing to act on. That is no case.
	happen func(*run, *subject) bool
}

// The first outage changes nothing, so traces and canaries can use it.
var outages = []outage{
	{name: "nothing", happen: func(*run, *subject) bool { return true }},
	{name: "claim-bound-elsewhere", needsClaim: true, happen: (*run).bindElsewhere},
	{name: "claim-deleted", needsClaim: true, happen: (*run).deleteClaim},
	{name: "claim-recreated", happen: (*run).recreateClaim},
	{name: "class-deleted", happen: (*run).deleteClass},
	{name: "pv-patched-to-retain", needsDelete: true, happen: (*run).retainPV},
	{name: "namespace-deleted", ownNamespace: true, happen: (*run).deleteNamespace},
}

func outagesFor(s scenario, policy corev1.PersistentVolumeReclaimPolicy) (fitting []outage) {
	for _, o := range outages {
		if (!o.needsClaim || !s.claimless) && (!o.needsDelete || policy == corev1.PersistentVolumeReclaimDelete) {
			fitting = append(fitting, o)
		}
	}
	return fitting
}

func (r *run) deleteClaim(s *subject) bool {
	r.DeleteAndWait(s.claim)
	return true
}

func (r *run) recreateClaim(s *subject) bool {
	if !r.scenario.claimless {
		r.deleteClaim(s)
	}
	s.builder.Create()
	return true
}

func (r *run) deleteClass(s *subject) bool {
	r.DeleteAndWait(s.class)
	return true
}

func (r *run) deleteNamespace(s *subject) bool {
	r.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})
	r.WaitGone(s.claim)
	return true
}

func (r *run) bindElsewhere(s *subject) bool {
	const short = "static"
	claim := s.claim.DeepCopy()
	r.Update(claim, func() {
		if claim.Spec.VolumeName == "" {
			claim.Spec.VolumeName = r.Name(short)
		}
	})
	if claim.Spec.VolumeName != r.Name(short) {
		return false
	}
	volume, err := r.Driver.PlantVolume(sampledriver.Volume{})
	r.must(err)
	r.must(r.witness.Keep(volume.ID, "an administrator's data"))
	r.CreateStaticPV(short, volume.ID, func(pv *corev1.PersistentVolume) {
		pv.Spec.StorageClassName = s.class.Name
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	})
	r.WaitBound(claim)
	return true
}

// retainPV goes on to delete claim and PV, since only that puts the new policy to the test.
func (r *run) retainPV(s *subject) bool {
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: harness.VolumeName(s.claim)}}
	err := r.Cluster.Client.Patch(r.t.Context(), pv, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`)))
	if apierrors.IsNotFound(err) {
		return false
	}
	r.must(err)
	if !r.scenario.claimless {
		r.must(r.witness.Keep(pv.Spec.CSI.VolumeHandle, "data of "+pv.Name))
		r.deleteClaim(s)
	}
	r.must(client.IgnoreNotFound(r.Cluster.Client.Delete(r.t.Context(), pv)))
	return true
}
