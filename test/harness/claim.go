package harness

import (
	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SelectedNodeAnnotation is how the scheduler tells a provisioner where a volume is needed.
const SelectedNodeAnnotation = "volume.kubernetes.io/selected-node"

// ClaimBuilder describes a claim in the world's namespace.
type ClaimBuilder struct {
	world *World
	claim *corev1.PersistentVolumeClaim
}

// Claim begins a ReadWriteOnce claim for 1Gi.
func (w *World) Claim(name string, class *storagev1.StorageClass) ClaimBuilder {
	return ClaimBuilder{w, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new(class.Name)},
	}}.Size("1Gi").Modes(corev1.ReadWriteOnce)
}

// Size sets the storage request, such as "5Gi".
func (b ClaimBuilder) Size(quantity string) ClaimBuilder {
	b.claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(quantity)}
	return b
}

// Modes sets the access modes.
func (b ClaimBuilder) Modes(modes ...corev1.PersistentVolumeAccessMode) ClaimBuilder {
	b.claim.Spec.AccessModes = modes
	return b
}

// Block asks for a raw block volume.
func (b ClaimBuilder) Block() ClaimBuilder {
	b.claim.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	return b
}

// Annotate sets one annotation.
func (b ClaimBuilder) Annotate(key, value string) ClaimBuilder {
	metav1.SetMetaDataAnnotation(&b.claim.ObjectMeta, key, value)
	return b
}

// On selects a node, as the scheduler would.
func (b ClaimBuilder) On(node *corev1.Node) ClaimBuilder {
	return b.Annotate(SelectedNodeAnnotation, node.Name)
}

// For asks for one PV, so that no provisioner serves the claim.
func (b ClaimBuilder) For(pv *corev1.PersistentVolume) ClaimBuilder {
	b.claim.Spec.VolumeName = pv.Name
	return b
}

// Attributes names a VolumeAttributesClass.
func (b ClaimBuilder) Attributes(class *storagev1.VolumeAttributesClass) ClaimBuilder {
	b.claim.Spec.VolumeAttributesClassName = new(class.Name)
	return b
}

// CloneOf makes another claim the source, in whichever namespace it is.
func (b ClaimBuilder) CloneOf(source *corev1.PersistentVolumeClaim) ClaimBuilder {
	return b.from(nil, "PersistentVolumeClaim", source)
}

// RestoreOf makes a snapshot the source, in whichever namespace it is.
func (b ClaimBuilder) RestoreOf(source *snapshotv1.VolumeSnapshot) ClaimBuilder {
	return b.from(new(snapshotv1.GroupName), "VolumeSnapshot", source)
}

// from sets dataSourceRef, which the API server copies to dataSource unless it names a namespace.
func (b ClaimBuilder) from(group *string, kind string, source metav1.Object) ClaimBuilder {
	b.claim.Spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: group, Kind: kind, Name: source.GetName()}
	if source.GetNamespace() != b.claim.Namespace {
		b.claim.Spec.DataSourceRef.Namespace = new(source.GetNamespace())
	}
	return b
}

// With makes any other change.
func (b ClaimBuilder) With(edit func(*corev1.PersistentVolumeClaim)) ClaimBuilder {
	edit(b.claim)
	return b
}

// Object is the claim as described so far, not stored.
func (b ClaimBuilder) Object() *corev1.PersistentVolumeClaim { return b.claim.DeepCopy() }

// Create stores the claim. A builder can do so again once that one is gone.
func (b ClaimBuilder) Create() *corev1.PersistentVolumeClaim {
	b.world.t.Helper()
	claim := b.Object()
	b.world.Create(claim)
	return claim
}

// Bind stores the claim and waits until it is Bound.
func (b ClaimBuilder) Bind() (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	b.world.t.Helper()
	claim := b.Create()
	return claim, b.world.WaitBound(claim)
}

// VolumeName is what a sidecar with default flags calls a stored claim's volume, PV and intent.
func VolumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }
