package dropin_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestAttributesClassReachesTheDriverAndThePV(t *testing.T) {
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{
		Capabilities: sampledriver.Capabilities{Modify: true},
		Backend:      sampledriver.Backend{MutableKeys: []string{"iops"}},
	})
	w.StartSidecar()
	class := w.Class("standard").Create()

	claim := w.Claim("data", class).Attributes(&storagev1.VolumeAttributesClass{ObjectMeta: metav1.ObjectMeta{Name: w.Name("fast")}}).Create()
	w.wantRefused(claim, w.Name("fast"))
	fast := w.CreateAttributesClass("fast", map[string]string{"iops": "9000"})
	pv := w.WaitBound(claim)
	got := w.Driver.Volumes()[0].Mutable
	w.Want(maps.Equal(got, fast.Parameters), "the volume has the attributes %v", got)
	w.Want(cmp.Equal(pv.Spec.VolumeAttributesClassName, &fast.Name), "the PV does not name the attributes class")

	foreign := &storagev1.VolumeAttributesClass{ObjectMeta: metav1.ObjectMeta{Name: w.Name("foreign")}, DriverName: unrelatedProvider, Parameters: fast.Parameters}
	w.Create(foreign)
	w.wantRefused(w.Claim("foreign", class).Attributes(foreign).Create(), unrelatedProvider)

	rejected := w.Claim("rejected", class).Attributes(w.CreateAttributesClass("odd", map[string]string{"colour": "red"})).Create()
	w.WaitEvent(rejected, "ProvisioningFailed", "colour")
	w.Delete(claim, rejected)
	w.WaitEmpty()
}

func TestAttributesClassNeedsTheCapabilityUnlessItsGateIsOff(t *testing.T) {
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{})
	sidecar := w.StartSidecar()
	claim := w.Claim("data", w.Class("standard").Create()).Attributes(w.CreateAttributesClass("fast", map[string]string{"iops": "9000"})).Create()
	w.wantRefused(claim, "MODIFY_VOLUME")

	sidecar.Kill()
	w.StartSidecar("--feature-gates=VolumeAttributesClass=false")
	got := w.request(claim).GetMutableParameters()
	w.Want(len(got) == 0, "the request has the attributes %v", got)
}

func populated(claim *corev1.PersistentVolumeClaim) {
	claim.Spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: new("populator.example.com"), Kind: "Image", Name: "debian"}
}

func TestPopulatorsClaimIsLeftToItAndTheVolumeSurvivesTheHandOver(t *testing.T) {
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{})
	w.StartSidecar()
	class := w.Class("standard").Create()
	claim := w.Claim("data", class).With(populated).Create()
	w.WaitEvent(claim, "Provisioning", "populator")

	// A populator fills the volume of a claim of its own, points the PV at the real one, and deletes its own.
	prime, pv := w.Claim("prime", class).Bind()
	w.Driver.WriteData(handle(pv), "an image")
	w.Update(pv, func() {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	})
	w.WaitBound(claim)
	w.DeleteAndWait(prime)
	w.wantNoDeletionsSince(0)
	w.Driver.WantData(handle(pv), "an image")
	intents := w.Intents()
	w.Want(len(intents) == 1 && intents[0].Spec.VolumeHandle == handle(pv) && intents[0].Status.Phase != ledgerv1.PhaseOrphaned, "the ledger has %+v", intents)
	w.Want(len(w.Driver.CreateRequests("")) == 1, "the populator's claim got a call")
	for _, event := range w.Events(claim) {
		w.Want(event.Reason != "ProvisioningFailed" || !w.fromSidecar(event), "the populator's claim was told: %s", event.Message)
	}

	w.Delete(claim)
	w.WaitEmpty()
}

func TestInTreeClassGivesAnInTreePVThatIsDeletedThroughTheDriver(t *testing.T) {
	const plugin = "kubernetes.io/aws-ebs"
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{Name: "ebs.csi.aws.com"})
	older := w.Driver.AddVolume(sampledriver.Volume{})
	sidecar := w.StartSidecarWith(harness.SidecarOptions{HTTP: true})
	class := w.Class("gp2").Parameter("type", "gp2").Parameter("fsType", "xfs").With(func(c *storagev1.StorageClass) { c.Provisioner = plugin }).Create()

	claim, pv := w.Claim("data", class).Bind()
	want := corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: w.Driver.Volumes()[1].ID, FSType: "xfs"}}
	diff := cmp.Diff(want, pv.Spec.PersistentVolumeSource)
	w.Want(diff == "", "the PV's source (-want +got):\n%s", diff)
	w.Want(pv.Annotations[harness.ProvisionedByAnnotation] == plugin, "the PV was provisioned by %q", pv.Annotations[harness.ProvisionedByAnnotation])
	request := w.request(claim)
	w.Want(maps.Equal(request.GetParameters(), map[string]string{"type": "gp2"}) && request.GetVolumeCapabilities()[0].GetMount().GetFsType() == "xfs", "the request is %v", request)
	w.Want(strings.Contains(sidecar.Get("/metrics"), `migrated="true"`), "no call was counted as migrated")
	w.WaitIntent(claim, ledgerv1.PhaseBound)

	// The in-tree plugin itself wrote IDs as URLs.
	w.CreateStaticPV("older", "", func(pv *corev1.PersistentVolume) {
		pv.Annotations = map[string]string{harness.ProvisionedByAnnotation: plugin}
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://eu-west-1a/" + older.ID}}
		pv.Spec.StorageClassName, pv.Spec.PersistentVolumeReclaimPolicy = class.Name, corev1.PersistentVolumeReclaimDelete
	})
	olderClaim, _ := w.Claim("older", class).With(func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = w.Name("older") }).Bind()
	w.Eventually("an intent has the translated handle", func() error {
		return harness.Expect(slices.ContainsFunc(w.Intents(), func(intent harness.Intent) bool { return intent.Spec.VolumeHandle == older.ID }), "none has")
	})

	w.Delete(claim, olderClaim)
	w.WaitEmpty()
}
