package e2e_test

import (
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestBadClassOrClaimGivesAnEventAndNoCall(t *testing.T) {
	t.Parallel()
	const name, namespace = "csi.storage.k8s.io/provisioner-secret-name", "csi.storage.k8s.io/provisioner-secret-namespace"
	w, _ := harness.Start(t, "--kube-api-qps=100")
	causes := map[*corev1.PersistentVolumeClaim]string{}
	for short, c := range map[string]struct {
		parameters map[string]string
		cause      string
	}{
		"reserved-key":  {map[string]string{"csi.storage.k8s.io/typo": "x"}, "csi.storage.k8s.io/typo"},
		"two-fstypes":   {map[string]string{"csi.storage.k8s.io/fstype": "xfs", "fsType": "ext4"}, "fsType"},
		"half-a-pair":   {map[string]string{name: "login"}, namespace},
		"empty-value":   {map[string]string{name: "", namespace: "storage"}, name},
		"two-spellings": {map[string]string{name: "login", "csiProvisionerSecretName": "login", namespace: "storage"}, "csiProvisionerSecretName"},
		"unknown-token": {map[string]string{name: "${pvc.uid}", namespace: "storage"}, "pvc.uid"},
		"tenants-token": {map[string]string{name: "login", namespace: "${pvc.name}"}, "pvc.name"},
		"no-annotation": {map[string]string{name: "${pvc.annotations['absent']}", namespace: "storage"}, "absent"},
		"invalid-name":  {map[string]string{name: "Not_A_Name", namespace: "storage"}, "Not_A_Name"},
	} {
		class := w.Class(short).Parameters(c.parameters)
		causes[w.Claim(short, class.Create()).Create()] = c.cause
	}
	good := w.Class("good").Create()
	causes[w.Claim("picky", good).With(func(claim *corev1.PersistentVolumeClaim) {
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "gold"}}
	}).Create()] = "selector"

	for claim, cause := range causes {
		w.WaitEvent(claim, "ProvisioningFailed", cause)
	}
	w.Claim("data", good).Bind()
	if calls, intents := w.Driver.Calls(sampledriver.CreateVolume, ""), w.Intents(); len(calls) != 1 || len(intents) != 1 {
		t.Errorf("there are %d calls and %d intents, want only the good claim's", len(calls), len(intents))
	}
}

func TestBlockAndMountVolumesAreAskedForAndPublishedAsClaimed(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t, "--default-fstype=ext4")
	plain := w.Class("plain").Create()
	xfs := w.Class("xfs").Parameter("csi.storage.k8s.io/fstype", "xfs").Parameter("tier", "gold").MountOptions("noatime").Create()
	mount := func(mode csi.VolumeCapability_AccessMode_Mode, fsType string, flags ...string) *csi.VolumeCapability {
		return &csi.VolumeCapability{
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: mode},
			AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{FsType: fsType, MountFlags: flags}},
		}
	}
	for _, c := range []struct {
		claim        harness.ClaimBuilder
		capabilities []*csi.VolumeCapability
		parameters   map[string]string
		mode         corev1.PersistentVolumeMode
		fsType       string
	}{
		{w.Claim("default", plain), []*csi.VolumeCapability{mount(csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER, "ext4")}, nil, corev1.PersistentVolumeFilesystem, "ext4"},
		{w.Claim("shared", xfs).Modes(corev1.ReadWriteMany, corev1.ReadOnlyMany), []*csi.VolumeCapability{
			mount(csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER, "xfs", "noatime"),
			mount(csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY, "xfs", "noatime"),
		}, map[string]string{"tier": "gold"}, corev1.PersistentVolumeFilesystem, "xfs"},
		{w.Claim("raw", xfs).Block(), []*csi.VolumeCapability{{
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER},
			AccessType: &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}},
		}}, map[string]string{"tier": "gold"}, corev1.PersistentVolumeBlock, ""},
	} {
		claim, pv := c.claim.Size("3Gi").Bind()
		want := []*csi.CreateVolumeRequest{{
			Name: harness.VolumeName(claim), CapacityRange: &csi.CapacityRange{RequiredBytes: 3 << 30},
			VolumeCapabilities: c.capabilities, Parameters: c.parameters,
		}}
		if diff := cmp.Diff(want, w.Driver.CreateRequests(pv.Name), protocmp.Transform()); diff != "" {
			t.Errorf("the requests for %s (-want +got):\n%s", claim.Name, diff)
		}
		if spec := pv.Spec; *spec.VolumeMode != c.mode || spec.CSI.FSType != c.fsType || spec.Capacity.Storage().String() != "3Gi" || !cmp.Equal(spec.AccessModes, claim.Spec.AccessModes) {
			t.Errorf("the PV of %s is %+v", claim.Name, spec)
		}
	}
}
