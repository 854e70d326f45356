package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
)

// UpstreamSnapshotFinalizer is what csi-provisioner puts on a snapshot that it restores.
const UpstreamSnapshotFinalizer = "provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection"

const (
	// controllerSnapshotFinalizer stays until the snapshot controller starts to delete the content.
	controllerSnapshotFinalizer = "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection"

	beingDeletedAnnotation    = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted"
	allowModeChangeAnnotation = "snapshot.storage.kubernetes.io/allow-volume-mode-change"
)

// AddToScheme adds the types that Builder.Live reads, beyond those of client-go.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(snapshotv1.AddToScheme(scheme), gatewayv1beta1.Install(scheme))
}

// sourceRef is the data source that a claim names.
type sourceRef struct {
	client.ObjectKey
	group string
	kind  v1alpha1.SourceKind
}

// sourceOf returns the claim's data source, or nil if it has none. It fails if the
// claim may not use the source, or if that is neither a claim nor a snapshot.
func (b *Builder) sourceOf(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*sourceRef, error) {
	named := claim.Spec.DataSourceRef
	if local := claim.Spec.DataSource; local != nil {
		named = &corev1.TypedObjectReference{APIGroup: local.APIGroup, Kind: local.Kind, Name: local.Name}
	}
	if named == nil {
		return nil, nil
	}
	ref := &sourceRef{
		ObjectKey: client.ObjectKey{Namespace: claim.Namespace, Name: named.Name},
		group:     ptr.Deref(named.APIGroup, ""),
		kind:      v1alpha1.SourceKind(named.Kind),
	}
	if ref.kind == v1alpha1.SourceKindClaim {
		// It is a core claim that will be cloned, so that is what a grant must cover.
		ref.group = corev1.GroupName
	}
	if namespace := ptr.Deref(named.Namespace, ""); namespace != "" {
		if !b.CrossNamespaceSources {
			return nil, errors.New("dataSourceRef has a namespace; leave it out, or run the sidecar with --feature-gates=CrossNamespaceVolumeDataSource=true")
		}
		ref.Namespace = namespace
	}
	if ref.Namespace != claim.Namespace {
		if err := b.checkGrant(ctx, claim.Namespace, ref); err != nil {
			return nil, err
		}
	}
	switch {
	case ref.kind != v1alpha1.SourceKindClaim && ref.kind != v1alpha1.SourceKindSnapshot:
		return nil, fmt.Errorf("a source of kind %.100q is %w", ref.kind, ErrPopulator)
	case ref.kind == v1alpha1.SourceKindSnapshot && ref.group != snapshotv1.GroupName:
		return nil, fmt.Errorf("the source's apiGroup is %.100q; recreate the claim with %s", ref.group, snapshotv1.GroupName)
	}
	return ref, nil
}

func (b *Builder) checkGrant(ctx context.Context, namespace string, ref *sourceRef) error {
	var grants gatewayv1beta1.ReferenceGrantList
	if err := b.Live.List(ctx, &grants, client.InNamespace(ref.Namespace)); meta.IsNoMatchError(err) {
		return fmt.Errorf("a source in another namespace needs a ReferenceGrant; install that CRD of the Gateway API: %w", err)
	} else if err != nil {
		return fmt.Errorf("listing the ReferenceGrants of namespace %s: %w", ref.Namespace, err)
	}
	from := gatewayv1beta1.ReferenceGrantFrom{Kind: "PersistentVolumeClaim", Namespace: gatewayv1beta1.Namespace(namespace)}
	covers := func(to gatewayv1beta1.ReferenceGrantTo) bool {
		name := string(ptr.Deref(to.Name, ""))
		return string(to.Group) == ref.group && string(to.Kind) == string(ref.kind) && (name == "" || name == ref.Name)
	}
	for _, grant := range grants.Items {
		if slices.Contains(grant.Spec.From, from) && slices.ContainsFunc(grant.Spec.To, covers) {
			return nil
		}
	}
	return fmt.Errorf("claims of namespace %s may not use %.100s %.320q; create a ReferenceGrant in the source's namespace", namespace, ref.kind, ref.ObjectKey)
}

// resolveSource checks that the claim can be provisioned from the source, and finds its handle.
func (b *Builder) resolveSource(ctx context.Context, ref *sourceRef, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (*v1alpha1.Source, error) {
	if ref == nil {
		return nil, nil
	}
	source := &v1alpha1.Source{Kind: ref.kind, Namespace: ref.Namespace, Name: ref.Name}
	verb, resolve := "clone claim", b.resolveClone
	if ref.kind == v1alpha1.SourceKindSnapshot {
		verb, resolve = "restore snapshot", b.resolveSnapshot
	}
	if err := resolve(ctx, source, claim, class); err != nil {
		return nil, fmt.Errorf("cannot %s %.320q: %w", verb, ref.ObjectKey, err)
	}
	return source, nil
}

func (b *Builder) resolveClone(ctx context.Context, source *v1alpha1.Source, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	if !b.Driver.Capabilities.Clone {
		return b.lacks("CLONE_VOLUME", "copy the data some other way")
	}
	var original corev1.PersistentVolumeClaim
	if err := b.Live.Get(ctx, client.ObjectKey{Namespace: source.Namespace, Name: source.Name}, &original); err != nil {
		return err
	}
	switch {
	case original.DeletionTimestamp != nil && !staysForClone(&original, claim):
		return errors.New("it is being deleted; use another source")
	case original.Status.Phase != corev1.ClaimBound || original.Spec.VolumeName == "":
		return errors.New("it is not Bound; the clone starts once it is")
	}
	var pv corev1.PersistentVolume
	if err := b.Live.Get(ctx, client.ObjectKey{Name: original.Spec.VolumeName}, &pv); err != nil {
		return fmt.Errorf("reading its PersistentVolume: %w", err)
	}
	switch bound, size := pv.Spec.ClaimRef, original.Spec.Resources.Requests.Storage(); {
	// This comes first, since no change to the claim or its class would help.
	case pv.Spec.CSI == nil:
		return fmt.Errorf("PersistentVolume %s is an in-tree volume, and only CSI volumes can be cloned; recreate this claim with no data source, and copy the data with a pod that mounts both", pv.Name)
	case original.Spec.StorageClassName == nil || claim.Spec.StorageClassName == nil:
		return errors.New("both claims must set spec.storageClassName")
	case requestedBytes(claim) < size.Value():
		return fmt.Errorf("it requests %s, which is more than this claim does; recreate this claim with at least that size", size)
	case pv.Spec.CSI.Driver != class.Provisioner:
		return fmt.Errorf("its PersistentVolume is not a CSI volume of %s; use a StorageClass of the source's CSI driver", class.Provisioner)
	case pv.Status.Phase != corev1.VolumeBound || bound == nil || !refersTo(bound, &original):
		return fmt.Errorf("PersistentVolume %s is not bound to it; the clone starts once it is", pv.Name)
	case volumeMode(pv.Spec.VolumeMode) != volumeMode(claim.Spec.VolumeMode):
		return fmt.Errorf("its volume mode is %s; recreate this claim with the same", volumeMode(pv.Spec.VolumeMode))
	}
	source.UID, source.Handle = original.UID, pv.Spec.CSI.VolumeHandle
	return nil
}

func (b *Builder) resolveSnapshot(ctx context.Context, source *v1alpha1.Source, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	if !b.Driver.Capabilities.Snapshot {
		return b.lacks("CREATE_DELETE_SNAPSHOT", "use a StorageClass of the driver that took the snapshot")
	}
	var snapshot snapshotv1.VolumeSnapshot
	if err := b.Live.Get(ctx, client.ObjectKey{Namespace: source.Namespace, Name: source.Name}, &snapshot); meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster has no VolumeSnapshot API; install the snapshot CRDs and controller: %w", err)
	} else if err != nil {
		return err
	}
	status := ptr.Deref(snapshot.Status, snapshotv1.VolumeSnapshotStatus{})
	if ptr.Deref(status.BoundVolumeSnapshotContentName, "") == "" {
		return errors.New("it has no VolumeSnapshotContent; the restore starts once it has")
	}
	var content snapshotv1.VolumeSnapshotContent
	if err := b.Live.Get(ctx, client.ObjectKey{Name: *status.BoundVolumeSnapshotContentName}, &content); err != nil {
		return fmt.Errorf("reading its VolumeSnapshotContent: %w", err)
	}
	mode := volumeMode(claim.Spec.VolumeMode)
	modeMayChange, _ := strconv.ParseBool(content.Annotations[allowModeChangeAnnotation])
	switch {
	case snapshot.DeletionTimestamp != nil && !staysForRestore(&snapshot, &content, claim):
		return errors.New("it is being deleted; delete this claim, which may be blocking the deletion, and use another source")
	case !refersTo(&content.Spec.VolumeSnapshotRef, &snapshot):
		return fmt.Errorf("VolumeSnapshotContent %s is bound to another snapshot; use that one", content.Name)
	case content.Spec.Driver != class.Provisioner:
		return fmt.Errorf("it belongs to %s, not to %s; use a StorageClass of the snapshot's driver", content.Spec.Driver, class.Provisioner)
	case !ptr.Deref(status.ReadyToUse, false) || content.Status == nil || ptr.Deref(content.Status.SnapshotHandle, "") == "":
		return errors.New("it is not ready to use; the restore starts once it is")
	case status.RestoreSize != nil && requestedBytes(claim) < status.RestoreSize.Value():
		return fmt.Errorf("it needs %s, which is more than this claim requests; recreate this claim with at least that size", status.RestoreSize)
	case b.PreventVolumeModeConversion && ptr.Deref(content.Spec.SourceVolumeMode, mode) != mode && !modeMayChange:
		return fmt.Errorf("it is of a %s volume; recreate this claim with that volume mode, or annotate VolumeSnapshotContent %s with %s=true",
			*content.Spec.SourceVolumeMode, content.Name, allowModeChangeAnnotation)
	}
	source.UID, source.Handle = snapshot.UID, *content.Status.SnapshotHandle
	return nil
}

// staysForRestore reports whether a terminating snapshot is sure to stay until the claim is restored.
//
// The snapshot controller delays the deletion while a Pending claim of the
// snapshot's namespace has it as dataSource, so refusing such a claim would leave
// each waiting for the other. A claim created after the deletion began is still
// refused, because the controller may have checked already. Once it has annotated
// the content, no finalizer keeps the backend's snapshot.
func staysForRestore(snapshot *snapshotv1.VolumeSnapshot, content *snapshotv1.VolumeSnapshotContent, claim *corev1.PersistentVolumeClaim) bool {
	if metav1.HasAnnotation(content.ObjectMeta, beingDeletedAnnotation) && content.Spec.DeletionPolicy != snapshotv1.VolumeSnapshotContentRetain {
		return false
	}
	awaited := claim.Spec.DataSource != nil && !snapshot.DeletionTimestamp.Before(&claim.CreationTimestamp)
	return awaited && slices.Contains(snapshot.Finalizers, controllerSnapshotFinalizer) ||
		slices.Contains(snapshot.Finalizers, UpstreamSnapshotFinalizer)
}

func refersTo(ref *corev1.ObjectReference, object metav1.Object) bool {
	return ref.UID == object.GetUID() && ref.Namespace == object.GetNamespace() && ref.Name == object.GetName()
}

// staysForClone reports whether a terminating source is sure to stay until a clone is done.
func staysForClone(source, clone *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(source.Finalizers, v1alpha1.SourceFinalizer) ||
		slices.Contains(source.Finalizers, scope.UpstreamSourceFinalizer) && !clone.CreationTimestamp.After(source.DeletionTimestamp.Time)
}
