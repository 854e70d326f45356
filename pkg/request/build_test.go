package request

import (
	"context"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagev1beta1 "k8s.io/api/storage/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

type call = csi.CreateVolumeRequest

func mounts(fs string, flags []string, modes ...csi.VolumeCapability_AccessMode_Mode) (all []*csi.VolumeCapability) {
	for _, mode := range modes {
		all = append(all, &csi.VolumeCapability{
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: mode},
			AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{FsType: fs, MountFlags: flags}},
		})
	}
	return all
}

func gold(driver string) func(*fixture) {
	return func(fx *fixture) {
		fx.claim.Spec.VolumeAttributesClassName = new("gold")
		fx.live = append(fx.live, &storagev1.VolumeAttributesClass{ObjectMeta: metav1.ObjectMeta{Name: "gold"}, DriverName: driver, Parameters: pairs{"iops": "9"}})
	}
}

// withoutKind makes the API server lack the kind T.
func withoutKind[T client.Object](fx *fixture) {
	fx.faults.Get = func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
		if _, ok := object.(T); ok {
			return &meta.NoKindMatchError{}
		}
		return c.Get(ctx, key, object)
	}
}

func TestCall(t *testing.T) {
	const writer = csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER
	const readers, writers = csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY, csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
	allModes := modes{corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteOncePod}
	for name, test := range map[string]struct {
		given func(*fixture)
		want  func(*call)
	}{
		"short name":        {func(fx *fixture) { fx.VolumeNamePrefix, fx.VolumeNameUUIDLength = "v", 10 }, func(c *call) { c.Name = "v-0123456789" }},
		"length beyond UID": {func(fx *fixture) { fx.VolumeNameUUIDLength = 99 }, func(c *call) { c.Name = "pvc-0123456789abcdef0123456789abcdef" }},
		"access modes": {func(fx *fixture) { fx.claim.Spec.AccessModes = allModes },
			func(c *call) { c.VolumeCapabilities = mounts("", nil, writers, writer, readers, writer) }},
		"single-node access modes": {func(fx *fixture) {
			fx.claim.Spec.AccessModes, fx.Driver.Capabilities.SingleNodeMultiWriter = allModes, true
		},
			func(c *call) {
				c.VolumeCapabilities = mounts("", nil, writers, csi.VolumeCapability_AccessMode_SINGLE_NODE_MULTI_WRITER, readers, csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER)
			}},
		"block": {func(fx *fixture) { block(fx); fx.DefaultFSType = "ext4" },
			func(c *call) {
				c.VolumeCapabilities[0].AccessType = &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}}
			}},
		"fstype and mount options": {func(fx *fixture) {
			fx.DefaultFSType, fx.class.Parameters[fsTypeParameter], fx.class.MountOptions = "ext4", "xfs", []string{"ro", "noatime"}
		}, func(c *call) { c.VolumeCapabilities = mounts("xfs", []string{"ro", "noatime"}, writer) }},
		"empty fstype": {func(fx *fixture) { fx.DefaultFSType, fx.class.Parameters[fsTypeParameter] = "ext4", "" },
			func(c *call) { c.VolumeCapabilities = mounts("ext4", nil, writer) }},
		"legacy keys pass through": {parameters(pairs{"FsType": "xfs", "csiNodeStageSecretName": "s", "csi.storage.k8s.io/node-stage-secret-namespace": "n"}),
			func(c *call) {
				c.VolumeCapabilities, c.Parameters = mounts("xfs", nil, writer), pairs{"FsType": "xfs", "csiNodeStageSecretName": "s"}
			}},
		"extra metadata": {func(fx *fixture) { fx.ExtraCreateMetadata = true }, func(c *call) {
			c.Parameters = pairs{"csi.storage.k8s.io/pvc/name": "data-web-1", "csi.storage.k8s.io/pvc/namespace": "shop", "csi.storage.k8s.io/pv/name": volumeName}
		}},
		"attributes class":           {gold(driverName), func(c *call) { c.MutableParameters = pairs{"iops": "9"} }},
		"attributes class gated off": {func(fx *fixture) { gold("another")(fx); fx.AttributesClasses = false }, func(*call) {}},
		"beta attributes class": {func(fx *fixture) {
			withoutKind[*storagev1.VolumeAttributesClass](fx)
			fx.claim.Spec.VolumeAttributesClassName = new("old")
			fx.live = append(fx.live, &storagev1beta1.VolumeAttributesClass{ObjectMeta: metav1.ObjectMeta{Name: "old"}, DriverName: driverName, Parameters: pairs{"iops": "1"}})
		}, func(c *call) { c.MutableParameters = pairs{"iops": "1"} }},
	} {
		t.Run(name, func(t *testing.T) {
			want := &call{Name: volumeName, CapacityRange: &csi.CapacityRange{RequiredBytes: gibibyte}, VolumeCapabilities: mounts("", nil, writer), Secrets: pairs{"k": "v"}}
			test.want(want)
			same(t, must(createRequest(newFixture(test.given).spec(t), pairs{"k": "v"}))(t), want)
		})
	}
}

func TestBuildRefuses(t *testing.T) {
	for words, given := range map[string]func(*fixture){
		"CREATE_DELETE_VOLUME": func(fx *fixture) { fx.Driver.Capabilities.CreateDelete = false },
		"selector":             func(fx *fixture) { fx.claim.Spec.Selector = &metav1.LabelSelector{} },
		"--volume-name-prefix": func(fx *fixture) { fx.VolumeNamePrefix = "" },
		"8Ei":                  func(fx *fixture) { fx.claim.Spec.Resources.Requests = storage("100E") },
		"access mode":          func(fx *fixture) { fx.claim.Spec.AccessModes = modes{"Sometimes"} },
		"only one may":         parameters(pairs{"fstype": "xfs", fsTypeParameter: "xfs"}),
		`"csi.storage.k8s.io/pv/name" is unknown`: parameters(pairs{"csi.storage.k8s.io/pv/name": "x"}),
		"gold is for another":                     gold("another"),
		"MODIFY_VOLUME":                           func(fx *fixture) { gold(driverName)(fx); fx.Driver.Capabilities.Modify = false },
		"cannot read VolumeAttributesClass gold":  func(fx *fixture) { gold(driverName)(fx); fx.live = nil },
		"cannot have a VolumeAttributesClass":     func(fx *fixture) { gold(gce)(fx); inTree(gce, "kubernetes.io/gce-pd")(fx) },
	} {
		t.Run(words, func(t *testing.T) {
			_, err := newFixture(given).build(t)
			fails(t, err, words)
		})
	}
}

func TestMalformedRequestIsNotSent(t *testing.T) {
	for words, corrupt := range map[string]func(*v1alpha1.IntentSpec){
		"records no":     func(s *v1alpha1.IntentSpec) { s.Request = nil },
		"access mode":    func(s *v1alpha1.IntentSpec) { s.Request.AccessModes[0] = "UNKNOWN" },
		"source kind":    func(s *v1alpha1.IntentSpec) { s.Source = &v1alpha1.Source{Kind: "Tape"} },
		"firstPreferred": func(s *v1alpha1.IntentSpec) { s.Request.Topology = &v1alpha1.Topology{} },
	} {
		spec := newFixture().spec(t)
		corrupt(spec)
		_, err := createRequest(spec, nil)
		fails(t, err, words)
	}
}

func TestClassPolicy(t *testing.T) {
	for value, want := range map[string]v1alpha1.OrphanPolicy{"Delete": "Delete", "Hold": "Hold", "delete": "Hold", "": "Hold"} {
		spec := newFixture(func(fx *fixture) { fx.class.Annotations = pairs{v1alpha1.OrphanPolicyAnnotation: value} }).spec(t)
		same(t, spec.OrphanPolicy, want)
	}
	same(t, newFixture().spec(t).OrphanPolicy, "")
	same(t, newFixture().spec(t).DataSharing, v1alpha1.DataSharingNever)
	shared := newFixture(parameters(pairs{"subDir": "fixed"})).spec(t)
	same(t, shared.DataSharing, v1alpha1.DataSharingPossible)
	same(t, strings.Contains(shared.DataSharingCause, "subDir"), true)
}

func TestDriftAndFingerprint(t *testing.T) {
	for name, test := range map[string]struct {
		change   func(*fixture)
		want     Drift
		sameCall bool
	}{
		"claim updated":             {func(fx *fixture) { fx.claim.ResourceVersion = "8" }, DriftNone, true},
		"class recreated unchanged": {func(fx *fixture) { fx.class.UID = "class-2" }, DriftNone, true},
		"flag with no effect":       {func(fx *fixture) { fx.ImmediateTopology = false }, DriftNone, true},
		"node in the same zone":     {selected("b2"), DriftNone, true},
		"new zone":                  {newZone, DriftMinor, false},
		"source":                    {func(fx *fixture) { cloned(fx) }, DriftMoved, false},
		"new zone and class":        {func(fx *fixture) { newZone(fx); fx.class.UID = "class-2" }, DriftMajor, false},
		"new zone and flag":         {func(fx *fixture) { newZone(fx); fx.ImmediateTopology = false }, DriftMoved, false},
		"new zone and node":         {func(fx *fixture) { newZone(fx); selected("b2")(fx) }, DriftMoved, false},
		"node relabelled":           {func(fx *fixture) { fx.cached[2].SetLabels(pairs{"zone": "c"}) }, DriftMoved, false},
		"attributes class":          {gold(driverName), DriftMajor, false},
		"mount options":             {func(fx *fixture) { fx.class.MountOptions = []string{"ro"} }, DriftMajor, false},
		"volume name":               {func(fx *fixture) { fx.VolumeNamePrefix = "v" }, DriftMajor, false},
		"provisioner secret":        {parameters(secretPair("provisioner-", "n", "s")), DriftMajor, false},
		"node secret":               {parameters(secretPair("node-stage-", "n", "s")), DriftMajor, true},
	} {
		t.Run(name, func(t *testing.T) {
			old, rebuilt := newFixture(zones, selected("b1")).spec(t), must(newFixture(zones, selected("b1"), test.change).build(t))(t)
			same(t, Compare(old, rebuilt), test.want)
			same(t, Fingerprint(old) == Fingerprint(rebuilt), test.sameCall)
			same(t, len(Fingerprint(rebuilt)), 10)
		})
	}
}

func newZone(fx *fixture) { fx.addNode("d1", pairs{"zone": "d"}, "zone") }
