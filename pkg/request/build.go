package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/kubernetes-csi/csi-lib-utils/accessmodes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagev1beta1 "k8s.io/api/storage/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
)

// These errors of Build need more than a retry.
var (
	// ErrPopulator means that the claim's source is of a kind that a volume populator handles.
	ErrPopulator = errors.New("left to a volume populator")
	// ErrReschedule means that the selected node has no CSINode.
	ErrReschedule = errors.New("another node must be selected")
	// ErrNodeGone means that the selected node has a CSINode but no Node.
	ErrNodeGone = errors.New("the selected node is gone")
)

// SourceError is an error of Build that is caused by the claim's data source.
type SourceError struct{ error }

func (e SourceError) Unwrap() error { return e.error }

// The limit on a spec leaves room, within etcd's 1.5 MiB, for the driver's
// answer, the status and the metadata.
const (
	maxSpecBytes    = 1 << 20
	maxSpecSize     = "1 MiB"
	smallerTopology = "list fewer allowedTopologies in the class, or use WaitForFirstConsumer with --strict-topology"
)

// Builder makes the spec of an intent from the cluster's current objects.
type Builder struct {
	Settings
	// Cache has Nodes, of which only name and labels are read, and CSINodes. It
	// is not used in per-node mode or without topology.
	Cache client.Reader
	// Live reads everything else from the API server. See AddToScheme.
	Live client.Reader
	// FixedName, if set, replaces the volume name that the flags would give.
	FixedName string
}

// Build returns the spec for a claim, complete except for ClusterID and RecordedAt.
// The same objects always give the same spec. Its errors are written for the
// claim's user.
func (b *Builder) Build(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (*v1alpha1.IntentSpec, error) {
	return b.build(ctx, claim, class, scope.SelectedNode(claim))
}

// HasCapacity asks the driver whether the node of a per-node sidecar has space for the claim.
func (b *Builder) HasCapacity(ctx context.Context, d *driver.Client, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (bool, error) {
	request, required, err := b.capacityRequest(ctx, claim, class)
	if err != nil {
		return false, fmt.Errorf("building the GetCapacity request: %w", err)
	}
	capacity, err := d.GetCapacity(ctx, request)
	if err != nil {
		return false, fmt.Errorf("GetCapacity: %w", err)
	}
	return capacity.AvailableBytes >= required, nil
}

// capacityRequest also returns how many bytes the claim needs.
func (b *Builder) capacityRequest(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (*csi.GetCapacityRequest, int64, error) {
	spec, err := b.build(ctx, claim, class, b.Node)
	if err != nil {
		return nil, 0, err
	}
	create, err := createRequest(spec, nil)
	if err != nil {
		return nil, 0, err
	}
	return &csi.GetCapacityRequest{
		VolumeCapabilities: create.GetVolumeCapabilities(),
		Parameters:         create.GetParameters(),
		AccessibleTopology: firstPreferred(create),
	}, spec.Request.RequiredBytes, nil
}

func (b *Builder) build(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, node string) (*v1alpha1.IntentSpec, error) {
	// The source comes first, so that a claim for a volume populator gets no other error.
	source, err := b.sourceOf(ctx, claim)
	if err != nil {
		return nil, err
	}
	if err := b.checkClaim(claim); err != nil {
		return nil, err
	}
	spec := &v1alpha1.IntentSpec{
		Driver:       b.Driver.Name,
		Origin:       v1alpha1.OriginProvisioned,
		VolumeName:   cmp.Or(b.FixedName, b.VolumeName(claim.UID)),
		Node:         b.Node,
		Claim:        &v1alpha1.ClaimReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		Class:        &v1alpha1.ClassReference{Name: class.Name, UID: class.UID},
		SelectedNode: node,
		Size:         claim.Spec.Resources.Requests.Storage().DeepCopy(),
	}
	terms := b.Scope().Terms(class, claim)
	spec.ReclaimPolicy, spec.OrphanPolicy, spec.DataSharing = terms.Reclaim, terms.Orphan, terms.Sharing
	spec.DeletionDelay = terms.Delay
	if terms.Shares() {
		spec.DataSharingCause = terms.Cause
	}
	provisioner := class.Provisioner
	if class, err = b.csiClass(class); err != nil {
		return nil, err
	}
	if spec.Template, err = b.template(claim, class); err != nil {
		return nil, err
	}
	if b.Scope().Replaces(provisioner) {
		spec.Template.InTreePlugin = provisioner
	}
	if spec.Request, err = b.request(spec.VolumeName, claim, class); err != nil {
		return nil, err
	}
	if spec.Source, err = b.resolveSource(ctx, source, claim, class); err != nil {
		return nil, SourceError{err}
	}
	if spec.Request.Topology, err = b.topology(ctx, claim.Name, node, class); err != nil {
		return nil, err
	}
	if err := resolveSecrets(spec, class, &claim.ObjectMeta); err != nil {
		return nil, err
	}
	if spec.Request.MutableParameters, err = b.mutableParameters(ctx, spec.Template); err != nil {
		return nil, err
	}
	if size := pvspec.Bytes(spec); size > maxSpecBytes {
		return nil, fmt.Errorf("the request takes %d bytes, and an intent's limit is %s; %s", size, maxSpecSize, smallerTopology)
	}
	return spec, nil
}

func (s Settings) checkClaim(claim *corev1.PersistentVolumeClaim) error {
	switch name := s.VolumeName(claim.UID); {
	case !s.Driver.Capabilities.CreateDelete:
		return s.lacks("CONTROLLER_SERVICE with CREATE_DELETE_VOLUME", "create the PersistentVolume by hand, or check that --csi-address names the controller service")
	case claim.Spec.Selector != nil:
		return errors.New("a claim with a selector cannot be provisioned; recreate it without one, or create a PersistentVolume that matches")
	case claim.Spec.Resources.Requests.Storage().CmpInt64(math.MaxInt64) > 0:
		return errors.New("the claim requests 8Ei or more, which CSI cannot express; recreate it with a smaller size")
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return fmt.Errorf("%.100q is not a valid name for a PersistentVolume; correct --volume-name-prefix or --volume-name-uuid-length", name)
	}
	return nil
}

func (s Settings) template(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (*v1alpha1.Template, error) {
	fs, err := fsType(class)
	if err != nil {
		return nil, err
	}
	template := &v1alpha1.Template{
		AccessModes:          slices.Clone(claim.Spec.AccessModes),
		VolumeMode:           volumeMode(claim.Spec.VolumeMode),
		MountOptions:         slices.Clone(class.MountOptions),
		ReadOnly:             s.ControllerPublishReadOnly && slices.Equal(claim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}),
		ClaimResourceVersion: claim.ResourceVersion,
	}
	if template.VolumeMode != corev1.PersistentVolumeBlock {
		template.FSType = cmp.Or(fs, s.DefaultFSType)
	}
	if s.AttributesClasses {
		template.AttributesClassName = ptr.Deref(claim.Spec.VolumeAttributesClassName, "")
	}
	return template, nil
}

// request returns the parts of the request that need no other object.
func (s Settings) request(name string, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (*v1alpha1.Request, error) {
	parameters, err := driverParameters(class)
	if err != nil {
		return nil, err
	}
	if s.ExtraCreateMetadata {
		parameters[reservedPrefix+"pvc/name"] = claim.Name
		parameters[reservedPrefix+"pvc/namespace"] = claim.Namespace
		parameters[reservedPrefix+"pv/name"] = name
	}
	request := &v1alpha1.Request{RequiredBytes: requestedBytes(claim), Settings: s.fingerprint()}
	if len(parameters) > 0 {
		request.Parameters = parameters
	}
	for _, claimMode := range claim.Spec.AccessModes {
		mode, err := accessmodes.ToCSIAccessMode([]corev1.PersistentVolumeAccessMode{claimMode}, s.Driver.Capabilities.SingleNodeMultiWriter)
		if err != nil {
			return nil, fmt.Errorf("the access mode %.100q has no CSI equivalent; recreate the claim without it: %w", claimMode, err)
		}
		request.AccessModes = append(request.AccessModes, v1alpha1.AccessMode(mode.String()))
	}
	return request, nil
}

// mutableParameters returns the parameters of the template's VolumeAttributesClass.
func (b *Builder) mutableParameters(ctx context.Context, template *v1alpha1.Template) (map[string]string, error) {
	name := template.AttributesClassName
	switch {
	case name == "":
		return nil, nil
	case !b.Driver.Capabilities.Modify:
		return nil, b.lacks("MODIFY_VOLUME", "recreate the claim without volumeAttributesClassName")
	case template.InTreePlugin != "":
		// The API server would refuse the PersistentVolume, after the volume was made.
		return nil, fmt.Errorf("a volume of the in-tree plugin %s cannot have a VolumeAttributesClass; use a StorageClass of %s", template.InTreePlugin, b.Driver.Name)
	}
	var class storagev1.VolumeAttributesClass
	err := b.Live.Get(ctx, client.ObjectKey{Name: name}, &class)
	if meta.IsNoMatchError(err) {
		var beta storagev1beta1.VolumeAttributesClass
		err = b.Live.Get(ctx, client.ObjectKey{Name: name}, &beta)
		class.DriverName, class.Parameters = beta.DriverName, beta.Parameters
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read VolumeAttributesClass %s, which must exist and be readable by the sidecar: %w", name, err)
	}
	if class.DriverName != b.Driver.Name {
		return nil, fmt.Errorf("VolumeAttributesClass %s is for %s; recreate the claim with one for %s", name, class.DriverName, b.Driver.Name)
	}
	return class.Parameters, nil
}

func (s Settings) lacks(capability, advice string) error {
	return fmt.Errorf("the driver %s lacks the capability %s; %s", s.Driver.Name, capability, advice)
}

func requestedBytes(claim *corev1.PersistentVolumeClaim) int64 {
	return claim.Spec.Resources.Requests.Storage().Value()
}

func volumeMode(mode *corev1.PersistentVolumeMode) corev1.PersistentVolumeMode {
	return ptr.Deref(mode, corev1.PersistentVolumeFilesystem)
}
