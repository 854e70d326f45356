package dropin_test

import (
	"testing"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	sourceData        = "the source's data"
	allowModeChange   = "snapshot.storage.kubernetes.io/allow-volume-mode-change"
	crossNamespaceOn  = "--feature-gates=CrossNamespaceVolumeDataSource=true"
	unrelatedProvider = "elsewhere.sample.volumeledger.io"
)

var copying = sampledriver.Capabilities{Clone: true, Snapshots: true}

// sourceWorld is a world with a running sidecar and a Bound claim of 2Gi that has sourceData.
type sourceWorld struct {
	world
	sidecar *harness.Sidecar
	class   *storagev1.StorageClass
	source  *corev1.PersistentVolumeClaim
	volume  string
}

func withSource(w world, flags ...string) sourceWorld {
	w.t.Helper()
	w.StartDriver(sampledriver.Config{Capabilities: copying})
	s := sourceWorld{world: w, sidecar: w.StartSidecar(flags...), class: w.Class("standard").Create()}
	source, pv := s.claim("source").Bind()
	s.source, s.volume = source, handle(pv)
	w.Driver.WriteData(s.volume, sourceData)
	return s
}

func (s sourceWorld) claim(name string) harness.ClaimBuilder {
	return s.Claim(name, s.class).Size("2Gi")
}

func (s sourceWorld) clone(name string) harness.ClaimBuilder { return s.claim(name).CloneOf(s.source) }

func (s sourceWorld) wantCopy(claim *corev1.PersistentVolumeClaim) {
	s.t.Helper()
	s.Driver.WantData(handle(s.WaitBound(claim)), sourceData)
}

func TestClonesAndRestoresCarryTheData(t *testing.T) {
	w := withSource(newWorld(t))
	snapshot, _ := w.CreateSnapshot("snapshot", w.source)
	other := w.Class("other").Parameter("tier", "fast").Create()
	claims := []*corev1.PersistentVolumeClaim{
		w.clone("clone").Create(),
		w.Claim("larger-in-another-class", other).Size("3Gi").CloneOf(w.source).Create(),
		w.claim("restore").RestoreOf(snapshot).Create(),
	}
	for _, claim := range claims {
		w.wantCopy(claim)
		w.Want(w.WaitIntent(claim, ledgerv1.PhaseBound).Spec.Source != nil, "the intent of %s names no source", claim.Name)
	}
	w.WaitFinalizer(w.source, ledgerv1.SourceFinalizer, false)
	w.Refresh(snapshot)
	w.Want(len(snapshot.Finalizers) == 0, "the snapshot has the finalizers %v", snapshot.Finalizers)

	w.Delete(w.source, claims[0], claims[1], claims[2])
	w.WaitEmpty()
}

func TestUnusableSourcesGetAnEventAndPinNothing(t *testing.T) {
	w := withSource(newWorld(t))
	snapshotWith := func(name string, edit func(*snapshotv1.VolumeSnapshot, *snapshotv1.VolumeSnapshotContent)) harness.ClaimBuilder {
		snapshot, content := w.CreateSnapshot(name, w.source)
		edit(snapshot, content)
		return w.claim(name).RestoreOf(snapshot)
	}
	good, _ := w.CreateSnapshot("good", w.source)
	absent := metav1.ObjectMeta{Namespace: w.Namespace, Name: "absent"}
	unbound := w.Claim("unbound", w.Class("late").WaitForConsumer().Create()).Create()

	leaving, _ := w.claim("leaving").With(func(c *corev1.PersistentVolumeClaim) { c.Finalizers = []string{"example.com/keep"} }).Bind()
	w.Delete(leaving)

	foreignClass := w.Class("foreign").With(func(c *storagev1.StorageClass) { c.Provisioner = unrelatedProvider }).Create()
	w.CreateStaticPV("foreign", "theirs", func(pv *corev1.PersistentVolume) {
		pv.Spec.CSI.Driver, pv.Spec.StorageClassName = unrelatedProvider, foreignClass.Name
	})
	foreign, _ := w.Claim("foreign", foreignClass).Bind()

	cases := []struct {
		claim harness.ClaimBuilder
		cause string
	}{
		{w.clone("small-clone").Size("1Gi"), "at least that size"},
		{w.clone("block-clone").Block(), "volume mode"},
		{w.claim("clone-of-absent").CloneOf(&corev1.PersistentVolumeClaim{ObjectMeta: absent}), "not found"},
		{w.claim("clone-of-unbound").CloneOf(unbound), "not Bound"},
		{w.claim("clone-of-leaving").CloneOf(leaving), "being deleted"},
		{w.claim("clone-of-foreign").CloneOf(foreign), "not a CSI volume of " + w.DriverName},
		{w.claim("small-restore").RestoreOf(good).Size("1Gi"), "at least that size"},
		{w.claim("restore-of-absent").RestoreOf(&snapshotv1.VolumeSnapshot{ObjectMeta: absent}), "not found"},
		{w.claim("wrong-group").RestoreOf(good).With(func(c *corev1.PersistentVolumeClaim) { c.Spec.DataSourceRef.APIGroup = new("example.com") }), "apiGroup"},
		{snapshotWith("unready", func(s *snapshotv1.VolumeSnapshot, _ *snapshotv1.VolumeSnapshotContent) {
			w.UpdateStatus(s, func() { s.Status.ReadyToUse = new(false) })
		}), "not ready"},
		{snapshotWith("no-handle", func(_ *snapshotv1.VolumeSnapshot, c *snapshotv1.VolumeSnapshotContent) {
			w.UpdateStatus(c, func() { c.Status.SnapshotHandle = nil })
		}), "not ready"},
		{snapshotWith("other-driver", func(_ *snapshotv1.VolumeSnapshot, c *snapshotv1.VolumeSnapshotContent) {
			w.Update(c, func() { c.Spec.Driver = unrelatedProvider })
		}), unrelatedProvider},
		{snapshotWith("borrowed-content", func(s *snapshotv1.VolumeSnapshot, _ *snapshotv1.VolumeSnapshotContent) {
			w.UpdateStatus(s, func() { s.Status.BoundVolumeSnapshotContentName = good.Status.BoundVolumeSnapshotContentName })
		}), "another snapshot"},
		{snapshotWith("terminating", func(s *snapshotv1.VolumeSnapshot, _ *snapshotv1.VolumeSnapshotContent) {
			w.Update(s, func() { s.Finalizers = []string{"example.com/keep"} })
			w.Delete(s)
		}), "being deleted"},
	}
	var claims []*corev1.PersistentVolumeClaim
	for _, c := range cases {
		claims = append(claims, c.claim.Create())
	}
	for i, c := range cases {
		w.wantRefused(claims[i], c.cause)
	}
	w.DeleteAndWait(w.source)
}

func TestCloneWaitsForItsSourceToBind(t *testing.T) {
	w := withSource(newWorld(t))
	later := w.claim("later")
	clone := w.claim("clone").CloneOf(later.Object()).Create()
	w.wantRefused(clone, "not found")

	_, pv := later.Bind()
	w.WaitBound(clone)
	got := w.request(clone).GetVolumeContentSource().GetVolume().GetVolumeId()
	w.Want(got == handle(pv), "the clone's source is %q, want %q", got, handle(pv))
}

func TestDeletedSnapshotStillFillsTheClaimThatItIsKeptFor(t *testing.T) {
	w := withSource(newWorld(t))
	snapshot, _ := w.CreateSnapshot("snapshot", w.source)
	w.Update(snapshot, func() {
		snapshot.Finalizers = []string{"snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection"}
	})
	restore := w.Claim("restore", w.Class("late").WaitForConsumer().Create()).Size("2Gi").RestoreOf(snapshot).Create()
	w.Delete(snapshot)
	w.SelectNode(restore, w.Node("a").Create())
	w.wantCopy(restore)
}

func TestSourcesNeedTheDriversCapabilities(t *testing.T) {
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{})
	w.StartSidecar()
	class := w.Class("standard").Create()
	source, _ := w.Claim("source", class).Bind()
	snapshot, _ := w.CreateSnapshot("snapshot", source)
	w.wantRefused(w.Claim("clone", class).CloneOf(source).Create(), "CLONE_VOLUME")
	w.wantRefused(w.Claim("restore", class).RestoreOf(snapshot).Create(), "CREATE_DELETE_SNAPSHOT")
}

func TestRestoreChangesTheVolumeModeOnlyIfAllowed(t *testing.T) {
	w := withSource(newWorld(t))
	allowed, content := w.CreateSnapshot("allowed", w.source)
	guarded, _ := w.CreateSnapshot("guarded", w.source)
	byAnnotation := w.claim("by-annotation").Block().RestoreOf(allowed).Create()
	byFlag := w.claim("by-flag").Block().RestoreOf(guarded).Create()
	w.wantRefused(byAnnotation, allowModeChange)

	w.Update(content, func() { metav1.SetMetaDataAnnotation(&content.ObjectMeta, allowModeChange, "true") })
	w.wantCopy(byAnnotation)
	w.wantRefused(byFlag, allowModeChange)

	w.sidecar.Kill()
	w.StartSidecar("--prevent-volume-mode-conversion=false")
	w.wantCopy(byFlag)
}

// grant lets the claims of a namespace use the world's sources of one kind: all of them, if name is empty.
func (w world) grant(namespace, group, kind, name string) {
	w.t.Helper()
	to := gatewayv1beta1.ReferenceGrantTo{Group: gatewayv1beta1.Group(group), Kind: gatewayv1beta1.Kind(kind)}
	if name != "" {
		to.Name = new(gatewayv1beta1.ObjectName(name))
	}
	w.Create(&gatewayv1beta1.ReferenceGrant{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: "grant-"},
		Spec: gatewayv1beta1.ReferenceGrantSpec{
			From: []gatewayv1beta1.ReferenceGrantFrom{{Kind: "PersistentVolumeClaim", Namespace: gatewayv1beta1.Namespace(namespace)}},
			To:   []gatewayv1beta1.ReferenceGrantTo{to},
		},
	})
}

func TestCrossNamespaceSourcesNeedTheGateAndAGrant(t *testing.T) {
	w := withSource(newWorld(t))
	tenant := harness.New(t)
	snapshot, _ := w.CreateSnapshot("snapshot", w.source)
	clone := tenant.Claim("clone", w.class).Size("2Gi").CloneOf(w.source).Create()
	restore := tenant.Claim("restore", w.class).Size("2Gi").RestoreOf(snapshot).Create()
	w.wantRefused(clone, "CrossNamespaceVolumeDataSource")
	w.wantRefused(restore, "CrossNamespaceVolumeDataSource")

	w.grant("another-tenant", "", "PersistentVolumeClaim", "")
	w.grant(tenant.Namespace, snapshotv1.GroupName, "VolumeSnapshot", "another-snapshot")
	w.sidecar.Kill()
	w.StartSidecar(crossNamespaceOn)
	w.wantRefused(clone, "ReferenceGrant")
	w.wantRefused(restore, "ReferenceGrant")

	w.grant(tenant.Namespace, snapshotv1.GroupName, "VolumeSnapshot", snapshot.Name)
	w.wantCopy(restore)
	w.wantUntouched(clone)

	call := w.Driver.HoldNextCreate(sampledriver.BeforeEffect)
	w.grant(tenant.Namespace, "", "PersistentVolumeClaim", "")
	call.Wait(1)
	w.Delete(w.source)
	w.WantFinalizerKept(w.source, ledgerv1.SourceFinalizer)
	call.Release()
	w.wantCopy(clone)
	w.WaitGone(w.source)
}

func TestSnapshotCRDsMayComeLater(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{})
	w := withSource(world{cluster.NewWorld(t), t})
	w.wantCopy(w.clone("clone").Create())
	restore := w.claim("restore").RestoreOf(&snapshotv1.VolumeSnapshot{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "snapshot"}}).Create()
	w.wantRefused(restore, "snapshot CRDs")

	w.Must(cluster.InstallSnapshotCRDs(t.Context()))
	w.CreateSnapshot("snapshot", w.source)
	w.wantCopy(restore)
}

func TestClaimWhoseSourceIsMadeAgainGetsTheNewOne(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(sourceWorld) (claim *corev1.PersistentVolumeClaim, again func()){
		"clone": func(w sourceWorld) (*corev1.PersistentVolumeClaim, func()) {
			w.Must(w.Driver.RemoveVolume(w.volume))
			return w.clone("copy").Create(), func() {}
		},
		"restore": func(w sourceWorld) (*corev1.PersistentVolumeClaim, func()) {
			snapshot, content := w.CreateSnapshot("snapshot", w.source)
			w.Must(w.Driver.RemoveSnapshot(*content.Status.SnapshotHandle))
			return w.claim("copy").RestoreOf(snapshot).Create(), func() {
				w.DeleteAndWait(snapshot)
				w.CreateSnapshot("snapshot", w.source)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := withSource(newWorld(t))
			claim, again := fail(w)
			w.WaitEvent(claim, "ProvisioningFailed", "NotFound")

			w.DeleteAndWait(w.source)
			w.Driver.WaitVolumes(0)
			// The new source must not be copied before it has its data.
			call := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Name: harness.VolumeName(claim)})
			_, pv := w.claim("source").Bind()
			w.Driver.WriteData(handle(pv), sourceData)
			again()
			call.Release()
			w.wantCopy(claim)
		})
	}
}
