package request

import (
	"errors"
	"testing"
	"time"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

var deletedAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func terminate(object metav1.Object, finalizer string) {
	object.SetDeletionTimestamp(&metav1.Time{Time: deletedAt})
	object.SetFinalizers([]string{finalizer})
}

type clone struct {
	*fixture
	source *corev1.PersistentVolumeClaim
	pv     *corev1.PersistentVolume
}

func cloned(fx *fixture) clone {
	source := newFixture().claim
	source.Name, source.UID, source.Spec.VolumeName, source.Status.Phase = "origin", "origin-1", "pv", corev1.ClaimBound
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: "vol-0"}
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "origin", UID: "origin-1"}
	fx.claim.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "origin"}
	fx.live = append(fx.live, source, pv)
	return clone{fx, source, pv}
}

// crossNamespace moves the target to the namespace "test", and grants something.
func (c clone) crossNamespace(from gatewayv1beta1.Namespace, to gatewayv1beta1.ReferenceGrantTo) {
	c.CrossNamespaceSources, c.claim.Namespace, c.claim.Spec.DataSource = true, "test", nil
	c.claim.Spec.DataSourceRef = &corev1.TypedObjectReference{Kind: "PersistentVolumeClaim", Name: "origin", Namespace: new("shop")}
	c.live = append(c.live, &gatewayv1beta1.ReferenceGrant{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "grant"}, Spec: gatewayv1beta1.ReferenceGrantSpec{
		From: []gatewayv1beta1.ReferenceGrantFrom{{Kind: "PersistentVolumeClaim", Namespace: from}}, To: []gatewayv1beta1.ReferenceGrantTo{to},
	}})
}

func TestClone(t *testing.T) {
	type to = gatewayv1beta1.ReferenceGrantTo
	claims := to{Kind: "PersistentVolumeClaim"}
	for name, test := range map[string]struct {
		given func(clone)
		err   string
	}{
		"another class":          {func(c clone) { c.source.Spec.StorageClassName = new("slow") }, ""},
		"dataSource wins":        {func(c clone) { c.claim.Spec.DataSourceRef = &corev1.TypedObjectReference{Kind: "Tape"} }, ""},
		"no capability":          {func(c clone) { c.Driver.Capabilities.Clone = false }, "CLONE_VOLUME"},
		"missing":                {func(c clone) { c.live = nil }, "not found"},
		"pending":                {func(c clone) { c.source.Status.Phase = corev1.ClaimPending }, "not Bound"},
		"terminating":            {func(c clone) { terminate(c.source, "kubernetes.io/pvc-protection") }, "being deleted"},
		"terminating, protected": {func(c clone) { terminate(c.source, v1alpha1.SourceFinalizer) }, ""},
		"no class":               {func(c clone) { c.source.Spec.StorageClassName = nil }, "storageClassName"},
		"larger":                 {func(c clone) { c.source.Spec.Resources.Requests = storage("2Gi") }, "requests 2Gi"},
		"another driver":         {func(c clone) { c.pv.Spec.CSI.Driver = "another" }, "not a CSI volume of"},
		"in-tree, no class":      {func(c clone) { c.pv.Spec.CSI, c.source.Spec.StorageClassName = nil, nil }, "only CSI volumes can be cloned"},
		"another claim's":        {func(c clone) { c.pv.Spec.ClaimRef.UID = "origin-0" }, "not bound to it"},
		"another mode":           {func(c clone) { block(c.fixture) }, "volume mode is Filesystem"},
		"granted":                {func(c clone) { c.crossNamespace("test", claims) }, ""},
		"gate off":               {func(c clone) { c.crossNamespace("test", claims); c.CrossNamespaceSources = false }, "--feature-gates"},
		"granted to others":      {func(c clone) { c.crossNamespace("others", claims) }, "ReferenceGrant"},
		"another kind":           {func(c clone) { c.crossNamespace("test", to{Kind: "Secret"}) }, "ReferenceGrant"},
		"another name": {func(c clone) {
			c.crossNamespace("test", to{Kind: claims.Kind, Name: new(gatewayv1beta1.ObjectName("x"))})
		}, "ReferenceGrant"},
		"another group": {func(c clone) {
			c.crossNamespace("test", to{Group: "example.com", Kind: claims.Kind})
			c.claim.Spec.DataSourceRef.APIGroup = new("example.com")
		}, "ReferenceGrant"},
	} {
		t.Run(name, func(t *testing.T) {
			c := cloned(newFixture())
			test.given(c)
			spec, err := c.build(t)
			if fails(t, err, test.err); err == nil {
				same(t, spec.Source, &v1alpha1.Source{Kind: v1alpha1.SourceKindClaim, Namespace: "shop", Name: "origin", UID: "origin-1", Handle: "vol-0"})
				same(t, must(createRequest(spec, nil))(t).GetVolumeContentSource().GetVolume().GetVolumeId(), "vol-0")
			}
		})
	}
}

type restore struct {
	*fixture
	snapshot *snapshotv1.VolumeSnapshot
	content  *snapshotv1.VolumeSnapshotContent
}

func restored(fx *fixture) restore {
	snapshot := &snapshotv1.VolumeSnapshot{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "nightly", UID: "nightly-1"},
		Status:     &snapshotv1.VolumeSnapshotStatus{BoundVolumeSnapshotContentName: new("content"), ReadyToUse: new(true), RestoreSize: new(binarySize(gibibyte))},
	}
	content := &snapshotv1.VolumeSnapshotContent{
		ObjectMeta: metav1.ObjectMeta{Name: "content", Annotations: pairs{}},
		Spec: snapshotv1.VolumeSnapshotContentSpec{
			Driver: driverName, SourceVolumeMode: new(corev1.PersistentVolumeFilesystem), DeletionPolicy: snapshotv1.VolumeSnapshotContentDelete,
			VolumeSnapshotRef: corev1.ObjectReference{Namespace: "shop", Name: "nightly", UID: "nightly-1"},
		},
		Status: &snapshotv1.VolumeSnapshotContentStatus{SnapshotHandle: new("snap-0")},
	}
	fx.claim.Spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: new(snapshotv1.GroupName), Kind: "VolumeSnapshot", Name: "nightly"}
	fx.live = append(fx.live, snapshot, content)
	return restore{fx, snapshot, content}
}

func TestRestore(t *testing.T) {
	for name, test := range map[string]struct {
		given func(restore)
		err   string
	}{
		"no capability":                {func(r restore) { r.Driver.Capabilities.Snapshot = false }, "CREATE_DELETE_SNAPSHOT"},
		"no CRDs":                      {func(r restore) { withoutKind[*snapshotv1.VolumeSnapshot](r.fixture) }, "install the snapshot CRDs"},
		"another group":                {func(r restore) { r.claim.Spec.DataSource.APIGroup = nil }, "apiGroup"},
		"unbound":                      {func(r restore) { r.snapshot.Status = nil }, "no VolumeSnapshotContent"},
		"not ready":                    {func(r restore) { r.snapshot.Status.ReadyToUse = nil }, "not ready"},
		"no handle":                    {func(r restore) { r.content.Status = nil }, "not ready"},
		"another's content":            {func(r restore) { r.content.Spec.VolumeSnapshotRef.UID = "x" }, "another snapshot"},
		"another driver":               {func(r restore) { r.content.Spec.Driver = "another" }, "belongs to another"},
		"larger":                       {func(r restore) { r.claim.Spec.Resources.Requests = storage("1G") }, "needs 1Gi"},
		"another mode":                 {func(r restore) { block(r.fixture) }, allowModeChangeAnnotation},
		"mode may change":              {func(r restore) { block(r.fixture); r.content.Annotations[allowModeChangeAnnotation] = "True" }, ""},
		"mode change is not prevented": {func(r restore) { block(r.fixture); r.PreventVolumeModeConversion = false }, ""},
		"terminating":                  {func(r restore) { terminate(r.snapshot, "example.com/other") }, "being deleted"},
		"terminating, awaited":         {func(r restore) { terminate(r.snapshot, controllerSnapshotFinalizer) }, ""},
		"terminating, restore begun":   {func(r restore) { terminate(r.snapshot, UpstreamSnapshotFinalizer) }, ""},
		"terminating before the claim": {func(r restore) {
			terminate(r.snapshot, controllerSnapshotFinalizer)
			r.claim.CreationTimestamp.Time = deletedAt.Add(time.Second)
		}, "being deleted"},
		"content is being deleted": {func(r restore) {
			terminate(r.snapshot, UpstreamSnapshotFinalizer)
			r.content.Annotations[beingDeletedAnnotation] = "yes"
		}, "being deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			r := restored(newFixture())
			test.given(r)
			spec, err := r.build(t)
			if fails(t, err, test.err); err == nil {
				same(t, spec.Source.UID, "nightly-1")
				same(t, must(createRequest(spec, nil))(t).GetVolumeContentSource().GetSnapshot().GetSnapshotId(), "snap-0")
			}
		})
	}
}

func TestPopulatorComesBeforeOtherChecks(t *testing.T) {
	fx := newFixture()
	fx.claim.Spec.Selector = &metav1.LabelSelector{}
	fx.claim.Spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: new("example.com"), Kind: "Tape", Name: "t"}
	if _, err := fx.build(t); !errors.Is(err, ErrPopulator) {
		t.Errorf("got %v, want ErrPopulator", err)
	}
}
