package request

import (
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const gce = "pd.csi.storage.gke.io"

func inTree(driver, plugin string) func(*fixture) {
	return func(fx *fixture) {
		fx.Driver.Name, fx.Driver.InTreePlugin, fx.class.Provisioner = driver, plugin, plugin
	}
}

func answer(segments ...pairs) driver.Volume {
	volume := driver.Volume{Handle: "vol-1"}
	for _, s := range segments {
		volume.Topology = append(volume.Topology, s)
	}
	return volume
}

func (fx *fixture) created(t *testing.T, volume driver.Volume) *v1alpha1.IntentSpec {
	t.Helper()
	spec := fx.spec(t)
	result := must(ReadResult(spec, volume))(t)
	spec.VolumeHandle, spec.Size, spec.Volume = result.Handle, result.Size, result.Volume
	return stored(t, spec)
}

func (fx *fixture) publish(t *testing.T, volume driver.Volume) *corev1.PersistentVolume {
	t.Helper()
	return must(pvspec.New(fx.created(t, volume), "me"))(t)
}

func in(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func affinity(expressions ...corev1.NodeSelectorRequirement) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: expressions}}}}
}

func TestPersistentVolumeAndItsAdoption(t *testing.T) {
	fx := newFixture(zones, gold(driverName), parameters(secretPair("", "n", "default")))
	for _, kind := range []string{"provisioner", "controller-publish", "node-stage", "node-publish", "controller-expand", "controller-modify"} {
		maps.Copy(fx.class.Parameters, secretPair(kind+"-", "n", kind))
	}
	fx.DefaultFSType, fx.ControllerPublishReadOnly, fx.claim.Spec.AccessModes = "xfs", true, modes{corev1.ReadOnlyMany}
	fx.class.MountOptions, fx.class.ReclaimPolicy = []string{"noatime"}, new(corev1.PersistentVolumeReclaimRetain)
	volume := answer(pairs{"zone": "b", "rack": "r"})
	volume.CapacityBytes, volume.Context = 2*gibibyte, pairs{"pool": "p"}
	secret := func(name string) *corev1.SecretReference { return &corev1.SecretReference{Namespace: "n", Name: name} }

	pv := fx.publish(t, volume)
	same(t, pv, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName, Finalizers: []string{"external-provisioner.volume.kubernetes.io/finalizer"}, Annotations: pairs{
			"pv.kubernetes.io/provisioned-by":                            driverName,
			"volume.kubernetes.io/provisioner-deletion-secret-name":      "provisioner",
			"volume.kubernetes.io/provisioner-deletion-secret-namespace": "n",
			"volume.kubernetes.io/controller-modify-secret-name":         "controller-modify",
			"volume.kubernetes.io/controller-modify-secret-namespace":    "n",
		}},
		Spec: corev1.PersistentVolumeSpec{
			ClaimRef: &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: "shop", Name: "data-web-1", UID: claimUID, ResourceVersion: "7"},
			Capacity: storage("2Gi"), AccessModes: modes{corev1.ReadOnlyMany}, VolumeMode: new(corev1.PersistentVolumeFilesystem),
			StorageClassName: "fast", VolumeAttributesClassName: new("gold"), PersistentVolumeReclaimPolicy: "Retain", MountOptions: []string{"noatime"},
			NodeAffinity: affinity(in("rack", "r"), in("zone", "b")),
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: driverName, VolumeHandle: "vol-1", FSType: "xfs", ReadOnly: true,
				VolumeAttributes:           pairs{"pool": "p", "storage.kubernetes.io/csiProvisionerIdentity": "me"},
				ControllerPublishSecretRef: secret("controller-publish"), ControllerExpandSecretRef: secret("controller-expand"),
				NodeStageSecretRef: secret("node-stage"), NodePublishSecretRef: secret("node-publish"), NodeExpandSecretRef: secret("default"),
			}},
		},
	})

	want := fx.created(t, volume)
	want.Origin, want.Published = v1alpha1.OriginAdopted, &v1alpha1.Publication{Name: volumeName, UID: "pv-1"}
	want.Request, want.Class.UID, want.Template.ClaimResourceVersion, pv.UID = nil, "", "", "pv-1"
	want.DataSharing, want.DataSharingCause = "", ""
	same(t, must(pvspec.Adopt(pv, ""))(t), *want)
	same(t, pvspec.Follow(*fx.created(t, volume), pv).Current, nil)
}

func TestAffinityNeedsTopologyButNoRequirement(t *testing.T) {
	volume := answer(pairs{"zone": "b"})
	same(t, newFixture(zones, func(fx *fixture) { fx.ImmediateTopology = false }).publish(t, volume).Spec.NodeAffinity, affinity(in("zone", "b")))
	same(t, newFixture(zones, func(fx *fixture) { fx.Topology = false }).publish(t, volume).Spec.NodeAffinity, nil)
	same(t, newFixture().publish(t, volume).Spec.NodeAffinity, nil)
}

func TestReadResult(t *testing.T) {
	spec := newFixture(zones).spec(t)
	same(t, must(ReadResult(spec, answer()))(t), Result{Handle: "vol-1", Size: binarySize(gibibyte)})
	for _, test := range []struct {
		volume driver.Volume
		want   v1alpha1.Defect
	}{
		{driver.Volume{Handle: "v", CapacityBytes: gibibyte - 1}, v1alpha1.DefectTooSmall},
		{driver.Volume{Handle: "v", CapacityBytes: -1}, v1alpha1.DefectTooSmall},
		{driver.Volume{Handle: "v", Context: pairs{"k": strings.Repeat("x", pvspec.MaxVolumeBytes)}}, v1alpha1.DefectMalformed},
		{answer(pairs{"no spaces": "a"}), v1alpha1.DefectMalformed},
		{answer(pairs{"zone": "no spaces"}), v1alpha1.DefectMalformed},
	} {
		created := newFixture(zones).created(t, test.volume)
		same(t, created.Volume, &v1alpha1.Volume{Defect: test.want})
		_, err := pvspec.New(created, "me")
		fails(t, err, string(test.want))
	}
	same(t, cloned(newFixture()).created(t, answer()).Volume.Defect, v1alpha1.DefectSourceIgnored)
	_, err := ReadResult(spec, driver.Volume{Handle: strings.Repeat("x", v1alpha1.MaxHandleLength+1)})
	fails(t, err, "limit is 32768")
}

func TestHandWrittenAffinity(t *testing.T) {
	exists := corev1.NodeSelectorRequirement{Key: "ssd", Operator: corev1.NodeSelectorOpExists}
	pv := newFixture().publish(t, answer())
	pv.Spec.NodeAffinity = affinity(in("zone", "a", "b", "c"), in("zone", "a", "b"), exists)
	same(t, must(pvspec.Describe(pv))(t).Volume.AccessibleTopology, []v1alpha1.Segment{{"zone": "a"}, {"zone": "b"}})
	pv.Spec.NodeAffinity = affinity(exists)
	same(t, must(pvspec.Describe(pv))(t).Volume, nil)
}

func TestInTreeVolumeMatchesItsIntent(t *testing.T) {
	for _, test := range [][3]string{
		{gce, "gce-pd", "projects/p/zones/us-east1-b/disks/d"},
		{"ebs.csi.aws.com", "aws-ebs", "vol-0abc"},
		{"disk.csi.azure.com", "azure-disk", "/subscriptions/s/resourceGroups/G/providers/Microsoft.Compute/disks/d"},
		{"file.csi.azure.com", "azure-file", "group#account#share###shop"},
		{"cinder.csi.openstack.org", "cinder", "id"},
		{"csi.vsphere.vmware.com", "vsphere-volume", "first-class-disk"},
		{"pxd.portworx.com", "portworx-volume", "id"},
	} {
		t.Run(test[1], func(t *testing.T) {
			fx := newFixture(inTree(test[0], "kubernetes.io/"+test[1]))
			spec := fx.created(t, driver.Volume{Handle: test[2], Context: pairs{"initialvolumefilepath": "[store] d.vmdk"}})
			pv := must(pvspec.New(spec, "me"))(t)
			same(t, pv.Spec.CSI, nil)
			same(t, pv.Annotations[pvspec.ProvisionedByAnnotation], fx.class.Provisioner)
			same(t, fx.Scope().OwnsVolume(pv) && fx.Scope().ServesClass(fx.class), true)
			same(t, volumeid.Of(pv).Same(pvspec.ID(spec)), true)

			adopted := must(pvspec.Adopt(pv, ""))(t)
			same(t, adopted.Template.InTreePlugin, fx.class.Provisioner)
			same(t, volumeid.Of(must(pvspec.Restored(&v1alpha1.VolumeProvisioningIntent{Spec: adopted}, "me"))(t)).Handle, volumeid.Of(pv).Handle)
		})
	}
}

func TestInTreeClassIsTranslated(t *testing.T) {
	fx := newFixture(zones, inTree(gce, "kubernetes.io/gce-pd"), parameters(pairs{"fsType": "xfs", "zone": "us-east1-b"}))
	sent := must(createRequest(fx.spec(t), nil))(t)
	same(t, sent.GetParameters(), nil)
	same(t, sent.GetVolumeCapabilities()[0].GetMount().GetFsType(), "xfs")
	same(t, firstPreferred(sent).GetSegments(), pairs{"topology.gke.io/zone": "us-east1-b"})
	same(t, fx.created(t, answer()).Volume.Defect, v1alpha1.DefectMalformed)
}

func TestRestoredVolume(t *testing.T) {
	intent := &v1alpha1.VolumeProvisioningIntent{ObjectMeta: metav1.ObjectMeta{Name: "found"}, Spec: *newFixture().created(t, answer())}
	pv := must(pvspec.Restored(intent, "me"))(t)
	same(t, []string{pv.Name, string(pv.Spec.PersistentVolumeReclaimPolicy), pv.Spec.StorageClassName}, []string{"found", "Retain", "fast"})
	same(t, []string{pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name, string(pv.Spec.ClaimRef.UID)}, []string{"shop", "data-web-1", ""})

	order := &v1alpha1.Restore{Claim: &v1alpha1.ClaimReference{Namespace: "n", Name: "c"}, FSType: "xfs"}
	intent.Spec = v1alpha1.IntentSpec{Driver: driverName, Origin: v1alpha1.OriginAudit, VolumeHandle: "v", Order: &v1alpha1.Order{Restore: order}}
	_, err := pvspec.Restored(intent, "me")
	fails(t, err, "size is unknown")
	order.Size = new(binarySize(gibibyte))
	_, err = pvspec.Restored(intent, "me")
	fails(t, err, "mode is unknown")
	order.VolumeMode = corev1.PersistentVolumeBlock
	pv = must(pvspec.Restored(intent, "me"))(t)
	same(t, []string{pv.Spec.ClaimRef.Name, pv.Spec.CSI.FSType, string(pv.Spec.AccessModes[0])}, []string{"c", "", "ReadWriteOnce"})
	same(t, pv.Annotations, pairs{pvspec.ProvisionedByAnnotation: driverName})
}

func TestOwnership(t *testing.T) {
	const plugin, migratedTo = "kubernetes.io/gce-pd", "pv.kubernetes.io/migrated-to"
	const ga, beta = "volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"
	fx := newFixture(inTree(gce, plugin))
	for _, test := range []struct {
		annotations   pairs
		source        string
		claim, volume bool
	}{
		{nil, "", false, false},
		{pairs{beta: gce}, gce, true, true},
		{pairs{ga: "another", beta: gce, pvspec.ProvisionedByAnnotation: "another"}, gce, false, false},
		{pairs{ga: plugin, pvspec.ProvisionedByAnnotation: plugin}, "", false, true},
		{pairs{ga: plugin, migratedTo: gce}, "", true, true},
		{pairs{migratedTo: gce}, "another", false, false},
	} {
		pv := &corev1.PersistentVolume{}
		pv.Annotations, fx.claim.Annotations = test.annotations, test.annotations
		if test.source != "" {
			pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: test.source}
		}
		same(t, []bool{fx.Scope().ServesClaim(fx.claim), fx.Scope().OwnsVolume(pv)}, []bool{test.claim, test.volume})
	}
	same(t, newFixture().Scope().OwnsVolume(&corev1.PersistentVolume{}), false)
	fx.claim.Annotations = pairs{corev1.BetaStorageClassAnnotation: "old"}
	same(t, scope.ClassName(fx.claim), "old")
}

func TestReachesVolume(t *testing.T) {
	for zone, want := range map[string]bool{"z": true, "a": false} {
		pv := newFixture(zones).publish(t, answer(pairs{"zone": zone}))
		same(t, newFixture(perNode).Scope().ReachesVolume(pv), want)
		same(t, newFixture().Scope().ReachesVolume(pv), true)
	}
	same(t, newFixture(perNode).Scope().ReachesVolume(newFixture().publish(t, answer())), true)
}

func TestIdentity(t *testing.T) {
	same(t, pvspec.Identity(time.Unix(5, 1_000_042), "d", ""), "5001-42-d")
	same(t, pvspec.Identity(time.Unix(5, 0), "d", "n"), "5000-0-d-n")
}
