package request

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Adopt returns the spec that records an existing PersistentVolume, complete
// but for ClusterID and RecordedAt.
func (s Settings) Adopt(pv *corev1.PersistentVolume) (v1alpha1.IntentSpec, error) {
	translated, err := csiForm(pv)
	if err != nil {
		return v1alpha1.IntentSpec{}, err
	}
	source := translated.Spec.CSI
	if source.Driver != s.Driver.Name {
		return v1alpha1.IntentSpec{}, fmt.Errorf("PersistentVolume %s is a volume of %s, not of %s; correct its annotation %s",
			pv.Name, source.Driver, s.Driver.Name, ProvisionedByAnnotation)
	}
	result, err := DescribeVolume(translated)
	if err != nil {
		return v1alpha1.IntentSpec{}, err
	}
	spec := v1alpha1.IntentSpec{
		Driver:        s.Driver.Name,
		Origin:        v1alpha1.OriginAdopted,
		VolumeName:    pv.Name,
		Node:          s.Node,
		Size:          result.Size,
		ReclaimPolicy: cmp.Or(pv.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain),
		VolumeHandle:  result.Handle,
		Volume:        result.Volume,
		Published:     &v1alpha1.Publication{Name: pv.Name, UID: pv.UID},
		Template: &v1alpha1.Template{
			AccessModes:                slices.Clone(pv.Spec.AccessModes),
			VolumeMode:                 volumeMode(pv.Spec.VolumeMode),
			FSType:                     source.FSType,
			MountOptions:               slices.Clone(pv.Spec.MountOptions),
			ReadOnly:                   source.ReadOnly,
			AttributesClassName:        ptr.Deref(pv.Spec.VolumeAttributesClassName, ""),
			ControllerPublishSecretRef: ledgerSecret(source.ControllerPublishSecretRef),
			ControllerExpandSecretRef:  ledgerSecret(source.ControllerExpandSecretRef),
			NodeStageSecretRef:         ledgerSecret(source.NodeStageSecretRef),
			NodePublishSecretRef:       ledgerSecret(source.NodePublishSecretRef),
			NodeExpandSecretRef:        ledgerSecret(source.NodeExpandSecretRef),
		},
	}
	spec.SecretRef, _ = annotatedSecret(pv, deletionSecretStem)
	spec.Template.ControllerModifySecretRef, _ = annotatedSecret(pv, modifySecretStem)
	if pv.Spec.CSI == nil {
		spec.Template.InTreePlugin = s.Driver.InTreePlugin
	}
	if claim := pv.Spec.ClaimRef; claim != nil {
		spec.Claim = &v1alpha1.ClaimReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	}
	if class := volumehelpers.GetPersistentVolumeClass(pv); class != "" {
		spec.Class = &v1alpha1.ClassReference{Name: class}
	}
	return spec, nil
}

// DescribeVolume reads back from a PersistentVolume what the driver said of its
// volume. What an intent has no room for is left out.
func DescribeVolume(pv *corev1.PersistentVolume) (Result, error) {
	pv, err := csiForm(pv)
	if err != nil {
		return Result{}, err
	}
	if err := checkHandle(pv.Spec.CSI.VolumeHandle); err != nil {
		return Result{}, fmt.Errorf("PersistentVolume %s cannot be recorded: %w", pv.Name, err)
	}
	volume := &v1alpha1.Volume{
		Context:            maps.Clone(pv.Spec.CSI.VolumeAttributes),
		AccessibleTopology: affinitySegments(pv.Spec.NodeAffinity),
	}
	delete(volume.Context, identityAttribute)
	if !storable(volume) {
		volume.AccessibleTopology = nil
	}
	if len(volume.Context) == 0 || !storable(volume) {
		volume.Context = nil
	}
	return Result{Handle: pv.Spec.CSI.VolumeHandle, Size: pv.Spec.Capacity.Storage().DeepCopy(), Volume: unlessEmpty(volume)}, nil
}

// affinitySegments returns segments that cover all the nodes of an affinity.
// They can express only the operator In, so for a hand-written affinity they
// may cover more; none means anywhere.
func affinitySegments(affinity *corev1.VolumeNodeAffinity) []v1alpha1.Segment {
	if affinity == nil || affinity.Required == nil {
		return nil
	}
	var terms []term
	for _, selector := range affinity.Required.NodeSelectorTerms {
		t := term{}
		for _, expression := range selector.MatchExpressions {
			if expression.Operator == corev1.NodeSelectorOpIn {
				t.require(expression.Key, expression.Values)
			}
		}
		if len(t) == 0 && len(selector.MatchExpressions)+len(selector.MatchFields) > 0 {
			return nil
		}
		terms = append(terms, t)
	}
	// No pair takes less room than "k":"", does.
	expanded, _ := expand(terms, maxVolumeBytes/len(`"k":"",`))
	var segments []v1alpha1.Segment
	for _, s := range expanded {
		segments = append(segments, s.labels())
	}
	return segments
}

func ledgerSecret(ref *corev1.SecretReference) *v1alpha1.SecretReference {
	if ref == nil {
		return nil
	}
	return &v1alpha1.SecretReference{Namespace: ref.Namespace, Name: ref.Name}
}
