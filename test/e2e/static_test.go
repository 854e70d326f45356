package e2e_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// Each PV is made for another claim and dropped again, so only what was noticed meanwhile can keep the volume.
func TestPVThatMayHaveLedToAVolumeHoldsIt(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(pv *corev1.PersistentVolume, volumeName string){
		"its name is part of a folder's": func(pv *corev1.PersistentVolume, volumeName string) {
			pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nas", Path: "/export/shop-" + volumeName}}
		},
		"copied from a provisioned PV": func(pv *corev1.PersistentVolume, volumeName string) {
			harness.ProvisionedBy(pv.Spec.CSI.Driver)(pv)
			pv.Spec.CSI.VolumeHandle = "nas#export#" + volumeName
		},
		"of another driver": func(pv *corev1.PersistentVolume, volumeName string) {
			harness.ProvisionedBy("other.example.com")(pv)
			pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeAttributes = "other.example.com", map[string]string{"subDir": volumeName}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newProxiedWorld(t)
			fault := s.claimInDoubt(s.Class("standard"), codes.Internal)
			s.DeleteAndWait(s.CreateStaticPV("rescue", "other", func(pv *corev1.PersistentVolume) { edit(pv, harness.VolumeName(s.claim)) }))
			s.WaitIntentWhere(s.claim, "has its hold", func(intent *harness.Intent) bool { return intent.Spec.HeldAs != "" })
			s.Delete(s.claim)
			s.WaitReason(s.claim, ledgerv1.ReasonStaticPersistentVolume)
			fault.Release()
			s.Driver.WantKept(s.volume)
		})
	}
}

func TestPVOfItsFolderThatCameDuringAnOutageStopsReplayAndOrder(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	w.Driver.SetModes(sampledriver.Modes{DestructiveReplay: true})
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	s := &proxiedWorld{World: w, volume: harness.VolumeName(claim)}
	s.addFolderPV()
	sidecar.Restart()
	intent := w.WaitReason(claim, ledgerv1.ReasonStaticPersistentVolume)

	s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	w.WaitEvent(intent, "OrderRefused", w.Name("folder"))
	w.Driver.WantKept(volume)
}

func TestDriverThatDestroysOnAReplayGetsNoneOnceAnyStaticPVHasCome(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{Name: "csi.vsphere.vmware.com", Backend: sampledriver.Backend{Modes: sampledriver.Modes{DestructiveReplay: true}}})
	sidecar := w.StartSidecar()
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	w.CreateStaticPV("rescue", volume)
	sidecar.Restart()
	w.WaitReason(claim, ledgerv1.ReasonStaticPersistentVolume)
	w.Driver.WantKept(volume)
}

// The reads stand for a long queue: a sidecar that is killed before it gets to an intent has still stored this.
func TestHoldForAStaticPVIsStoredAheadOfAllOtherWork(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	w.CreateStaticPV("rescue", volume+"/"+harness.VolumeName(claim))

	api := proxy.StartAPI(t, w.Cluster.SidecarKubeconfig)
	api.Hold(proxy.Before, proxy.Requests("persistentvolumeclaims", "get"))
	w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: api.Kubeconfig})
	w.WaitIntentWhere(claim, "has its hold", func(intent *harness.Intent) bool { return intent.Spec.HeldAs == ledgerv1.ReasonStaticPersistentVolume })
}
