package pvspec

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/topology"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// MaxVolumeBytes bounds a volume's context and topology together. An intent may
// contain them twice, and etcd takes 1.5 MiB.
const MaxVolumeBytes = 512 << 10

// Describe reads back what a PersistentVolume says of its volume. What an intent
// has no room for is left out.
func Describe(pv *corev1.PersistentVolume) (v1alpha1.Current, error) {
	translated, err := volumeid.CSIForm(pv)
	if err != nil {
		return v1alpha1.Current{}, err
	}
	source := translated.Spec.CSI
	now := v1alpha1.Current{
		StorageClassName: volumehelpers.GetPersistentVolumeClass(pv),
		SecretRef:        DeletionSecret(pv),
		Volume:           describeVolume(translated),
		Template: &v1alpha1.Template{
			AccessModes:                slices.Clone(pv.Spec.AccessModes),
			VolumeMode:                 ptr.Deref(pv.Spec.VolumeMode, corev1.PersistentVolumeFilesystem),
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
	if ref := annotatedSecret(pv, modifySecretStem); ref != nil && ref.Name != "" {
		now.Template.ControllerModifySecretRef = ref
	}
	if claim := pv.Spec.ClaimRef; claim != nil {
		now.Claim = &v1alpha1.ClaimReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	}
	if pv.Spec.CSI == nil {
		now.Template.InTreePlugin, err = csitranslation.New().GetInTreePluginNameFromSpec(pv, nil)
	}
	return now, err
}

func describeVolume(pv *corev1.PersistentVolume) *v1alpha1.Volume {
	volume := &v1alpha1.Volume{
		Context:            maps.Clone(pv.Spec.CSI.VolumeAttributes),
		AccessibleTopology: affinitySegments(pv.Spec.NodeAffinity),
	}
	delete(volume.Context, identityAttribute)
	if !Storable(volume) {
		volume.AccessibleTopology = nil
	}
	if len(volume.Context) == 0 || !Storable(volume) {
		volume.Context = nil
	}
	if volume.Context == nil && volume.AccessibleTopology == nil {
		return nil
	}
	return volume
}

// Bytes is the room that a part of an intent takes in etcd.
func Bytes[T v1alpha1.Volume | v1alpha1.IntentSpec](part *T) int {
	encoded, _ := json.Marshal(part) // API types always encode.
	return len(encoded)
}

// Storable reports whether both an intent and a PersistentVolume can store the description.
func Storable(volume *v1alpha1.Volume) bool {
	if Bytes(volume) > MaxVolumeBytes {
		return false
	}
	for _, s := range volume.AccessibleTopology {
		for key, value := range s {
			if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0 {
				return false
			}
		}
	}
	return true
}

// DeletionSecret returns the secret that a PersistentVolume names for DeleteVolume,
// as annotatedSecret does.
func DeletionSecret(pv *corev1.PersistentVolume) *v1alpha1.SecretReference {
	return annotatedSecret(pv, DeletionSecretStem)
}

// annotatedSecret reads a pair of annotations. It returns nil if they are absent,
// and an empty reference if they state that there is no secret.
func annotatedSecret(pv *corev1.PersistentVolume, stem string) *v1alpha1.SecretReference {
	name, hasName := pv.Annotations[stem+"-name"]
	namespace, hasNamespace := pv.Annotations[stem+"-namespace"]
	switch {
	case !hasName || !hasNamespace:
		return nil
	case name == "" || namespace == "":
		return &v1alpha1.SecretReference{}
	default:
		return &v1alpha1.SecretReference{Namespace: namespace, Name: name}
	}
}

// affinitySegments returns segments that cover all the nodes of an affinity.
// They can express only the operator In, so for a hand-written affinity they
// may cover more; none means anywhere.
func affinitySegments(affinity *corev1.VolumeNodeAffinity) []v1alpha1.Segment {
	if affinity == nil || affinity.Required == nil {
		return nil
	}
	var terms []topology.Term
	for _, selector := range affinity.Required.NodeSelectorTerms {
		t := topology.Term{}
		for _, expression := range selector.MatchExpressions {
			if expression.Operator == corev1.NodeSelectorOpIn {
				t.Require(expression.Key, expression.Values)
			}
		}
		if len(t) == 0 && len(selector.MatchExpressions)+len(selector.MatchFields) > 0 {
			return nil
		}
		terms = append(terms, t)
	}
	// No pair takes less room than "k":"", does.
	expanded, _ := topology.Expand(terms, MaxVolumeBytes/len(`"k":"",`))
	var segments []v1alpha1.Segment
	for _, s := range expanded {
		segments = append(segments, s.Labels())
	}
	return segments
}

func ledgerSecret(ref *corev1.SecretReference) *v1alpha1.SecretReference {
	if ref == nil {
		return nil
	}
	return &v1alpha1.SecretReference{Namespace: ref.Namespace, Name: ref.Name}
}
