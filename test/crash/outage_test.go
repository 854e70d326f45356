package crash

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// An outage is what happens to a claim while the sidecar is stopped.
type outage struct {
	name string
	// needsClaim and needsDelete mark what would be the same as "nothing" with no claim, or under Retain.
	needsClaim, needsDelete bool
	ownNamespace            bool
	// needsKill leaves out lost replies. A sidecar that runs can be between its last read and its call, and none
	// could react to the change then. The chaos run makes such changes at moments when it can.
	needsKill bool
	// sameEnd says that the scenario must end in the same way.
	sameEnd bool
	// apply reports false if the point leaves it nothing to act on. That does not count as a case.
	apply func(*run, *subject) bool
	// afterwards, if set, is the person's next action, once the sidecar is back and has come to rest.
	afterwards func(*run, *subject)
}

var (
	nothing        = outage{name: "nothing", sameEnd: true, apply: func(*run, *subject) bool { return true }}
	claimDeleted   = outage{name: "claim-deleted", needsClaim: true, apply: (*run).deleteClaim}
	claimRecreated = outage{name: "claim-recreated", apply: (*run).recreateClaim}
)

// everydayChanges are made with no thought of the volume.
var everydayChanges = []outage{
	claimDeleted,
	claimRecreated,
	{name: "claim-bound-elsewhere", needsClaim: true, apply: (*run).bindElsewhere},
	{name: "class-deleted", apply: (*run).deleteClass},
	{name: "pv-patched-to-retain", needsDelete: true, apply: (*run).retainPV},
	{name: "namespace-deleted", ownNamespace: true, apply: (*run).deleteNamespace},
}

func (p plan) outages() []outage {
	fitting := []outage{nothing}
	for _, o := range p.scenario.outages {
		unfit := o.needsClaim && p.scenario.claimless || o.needsKill && p.point.moment == replyLost ||
			o.needsDelete && p.policy != corev1.PersistentVolumeReclaimDelete
		if !unfit {
			fitting = append(fitting, o)
		}
	}
	return fitting
}

func (r *run) deleteClaim(s *subject) bool {
	if !r.scenario.claimless {
		r.DeleteAndWait(s.claim)
	}
	return true
}

func (r *run) recreateClaim(s *subject) bool {
	r.deleteClaim(s)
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
	volume := r.Driver.AddVolume(sampledriver.Volume{})
	r.write(volume.ID, "an administrator")
	r.CreateStaticPV(short, volume.ID, func(pv *corev1.PersistentVolume) {
		pv.Spec.StorageClassName = s.class.Name
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	})
	r.WaitBound(claim)
	return true
}

// retainPV goes on to delete claim and PV, since only that puts the new policy to the test.
func (r *run) retainPV(s *subject) bool {
	pv := r.patchPolicy(s, corev1.PersistentVolumeReclaimRetain)
	if pv == nil {
		return false
	}
	r.deleteClaim(s)
	r.Must(client.IgnoreNotFound(r.Cluster.Client.Delete(r.t.Context(), pv)))
	return true
}

// patchPolicy returns nil if the subject has no PV.
func (r *run) patchPolicy(s *subject, policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	pv := r.pvOf(s)
	if pv == nil {
		return nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"persistentVolumeReclaimPolicy":%q}}`, policy)
	err := r.Cluster.Client.Patch(r.t.Context(), pv, client.RawPatch(types.MergePatchType, patch))
	if apierrors.IsNotFound(err) {
		return nil
	}
	r.Must(err)
	return pv
}

// pvOf is the PV that was provisioned for the subject, or nil. A stand-in is none.
func (r *run) pvOf(s *subject) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{}
	err := r.Cluster.Client.Get(r.t.Context(), client.ObjectKey{Name: s.volumeName()}, pv)
	r.Must(client.IgnoreNotFound(err))
	if err != nil || pv.Labels[ledgerv1.StandInLabel] != "" {
		return nil
	}
	return pv
}

// use has the subject's user write data, if the claim has its PV.
func (r *run) use(s *subject) {
	if r.scenario.claimless {
		return
	}
	if pv := r.pvOf(s); pv != nil {
		r.write(pv.Spec.CSI.VolumeHandle, s.name)
	}
}

func (r *run) write(volumeID, owner string) { r.Must(r.recorder.Write(volumeID, owner)) }
