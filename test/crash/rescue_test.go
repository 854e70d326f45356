package crash

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// edits change what is to become of a volume.
var edits = []outage{
	{name: "class-recreated", needsDelete: true, apply: (*run).recreateClass, afterwards: (*run).use},
	{name: "pv-patched-to-delete", needsKill: true, apply: (*run).unretainPV},
}

// rescues get at a volume that has no PV. A PV that is made and dropped while no sidecar runs leaves no trace,
// so these are dropped afterwards.
var rescues = []outage{
	{name: "bound-by-hand", needsClaim: true, needsDelete: true, needsKill: true, apply: (*run).bindByHand},
	{name: "nfs-pv-dropped", needsDelete: true, needsKill: true, apply: (*run).replaceClaim, afterwards: (*run).dropRescue},
	staticPVDropped,
}

var staticPVDropped = outage{name: "static-pv-dropped", needsKill: true, apply: (*run).useStaticPV, afterwards: (*run).dropRescue}

func (r *run) recreateClass(s *subject) bool {
	r.deleteClass(s)
	s.class.ObjectMeta = metav1.ObjectMeta{Name: s.class.Name}
	s.class.ReclaimPolicy, s.class.MountOptions = new(corev1.PersistentVolumeReclaimRetain), []string{"noatime"}
	r.Create(s.class)
	return true
}

// unretainPV goes on to delete the claim, since only that puts the new policy to the test.
func (r *run) unretainPV(s *subject) bool {
	return r.policy == corev1.PersistentVolumeReclaimRetain && r.patchPolicy(s, corev1.PersistentVolumeReclaimDelete) != nil && r.deleteClaim(s)
}

// bindByHand gives the waiting claim its volume's folder.
func (r *run) bindByHand(s *subject) bool {
	volume, found := r.unpublished(s)
	if found {
		r.mount(s.claim, volume, harness.ViaHostPath)
	}
	return found
}

// replaceClaim makes the claim anew, on its former volume's folder.
func (r *run) replaceClaim(s *subject) bool { return r.rescueAs(s, s.name, harness.ViaNFS) }

// useStaticPV gives the volume to a claim of another name.
func (r *run) useStaticPV(s *subject) bool {
	return r.rescueAs(s, "rescue-of-"+s.name, harness.ViaHandle)
}

func (r *run) rescueAs(s *subject, name string, source harness.PVSource) bool {
	volume, found := r.unpublished(s)
	if !found {
		return false
	}
	r.deleteClaim(s)
	s.rescue = s.builder.Object()
	s.rescue.Name, s.rescue.Spec.VolumeName = name, r.Name(name)
	r.Create(s.rescue)
	r.mount(s.rescue, volume, source)
	return true
}

// unpublished finds the subject's volume on the backend, if it has no PV.
func (r *run) unpublished(s *subject) (volume sampledriver.Volume, found bool) {
	volume, found = r.Driver.VolumeNamed(s.volumeName())
	return volume, found && r.pvOf(s) == nil
}

// mount binds a claim to a PV that is made by hand, and writes.
func (r *run) mount(claim *corev1.PersistentVolumeClaim, volume sampledriver.Volume, source harness.PVSource) {
	r.Create(r.PVReservedFor(claim, claim.Name, source(r.World, volume)))
	r.WaitBound(claim)
	r.write(volume.ID, claim.Name)
}

func (r *run) dropRescue(s *subject) {
	r.DeleteAndWait(s.rescue, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: s.rescue.Spec.VolumeName}})
}
