// Package pvspec turns an intent into a PersistentVolume, and back.
//
// Invariant: a PersistentVolume follows from the stored intent alone, so it comes
// out the same after any restart and whatever has become of claim and class.
package pvspec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const (
	// Finalizer keeps a PersistentVolume until its volume is deleted. It is
	// external-provisioner's, so that either sidecar can serve the other's volumes.
	Finalizer = volumehelpers.PVDeletionProtectionFinalizer
	// ProvisionedByAnnotation names the provisioner of a PersistentVolume.
	ProvisionedByAnnotation = volumehelpers.AnnDynamicallyProvisioned

	// DeletionSecretStem starts the two annotations that name the secret for DeleteVolume.
	DeletionSecretStem = "volume.kubernetes.io/provisioner-deletion-secret"
	modifySecretStem   = "volume.kubernetes.io/controller-modify-secret"
	identityAttribute  = "storage.kubernetes.io/csiProvisionerIdentity"
)

// Identity names one run of a sidecar in the attributes of the volumes that it
// publishes. The node is empty outside per-node mode.
func Identity(start time.Time, driver, node string) string {
	// The second number tells apart sidecars that start in the same millisecond.
	identity := fmt.Sprintf("%d-%d-%s", start.UnixMilli(), start.Nanosecond()%10000, driver)
	if node != "" {
		identity += "-" + node
	}
	return identity
}

// New returns the PersistentVolume that gives a spec's volume to its claim.
func New(spec *v1alpha1.IntentSpec, identity string) (*corev1.PersistentVolume, error) {
	switch {
	case spec.VolumeHandle == "":
		return nil, errors.New("the intent has no volume handle")
	case spec.VolumeName == "" || spec.Template == nil || spec.Claim == nil:
		return nil, errors.New("the intent lacks the volume name, template or claim that a PersistentVolume is made from")
	case spec.Volume != nil && spec.Volume.Defect != "":
		return nil, fmt.Errorf("the volume cannot serve its claim: %s", spec.Volume.Defect)
	}
	pv := csiVolume(spec.VolumeName, spec, Last(spec.DeepCopy()), identity)
	pv.Spec.ClaimRef.ResourceVersion = spec.Template.ClaimResourceVersion
	if plugin := spec.Template.InTreePlugin; plugin != "" {
		return inTreeForm(pv, plugin)
	}
	return pv, nil
}

// StandIn returns a PersistentVolume for a driver to read during DeleteVolume. It
// cannot bind, and no provisioner would delete its volume.
func StandIn(intent *v1alpha1.VolumeProvisioningIntent, identity string, random types.UID) *corev1.PersistentVolume {
	last := Last(intent.Spec.DeepCopy())
	// Longhorn deletes the claim that a deleted volume's PV names, so this is nobody's.
	namespace := ptr.Deref(last.Claim, v1alpha1.ClaimReference{Namespace: metav1.NamespaceDefault}).Namespace
	last.Claim = &v1alpha1.ClaimReference{Namespace: namespace, Name: "stand-in-" + string(random), UID: random}
	last.Template = cmp.Or(last.Template, &v1alpha1.Template{AccessModes: defaultModes(), VolumeMode: corev1.PersistentVolumeFilesystem})

	pv := csiVolume(intent.Spec.VolumeHandle, &intent.Spec, last, identity)
	pv.Spec.PersistentVolumeReclaimPolicy, pv.Finalizers = corev1.PersistentVolumeReclaimRetain, nil
	delete(pv.Annotations, ProvisionedByAnnotation)
	pv.Labels = map[string]string{v1alpha1.StandInLabel: "true", v1alpha1.ExcludeFromBackupLabel: "true"}
	// Should the intent be forgotten meanwhile, the garbage collector removes this.
	pv.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.Kind, Name: intent.Name, UID: intent.UID}}
	return pv
}

// IsStandIn reports whether StandIn made a PersistentVolume. Every reader ignores those.
func IsStandIn(pv *corev1.PersistentVolume) bool {
	return metav1.HasLabel(pv.ObjectMeta, v1alpha1.StandInLabel)
}

func defaultModes() []corev1.PersistentVolumeAccessMode {
	return []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
}

// csiVolume returns a PersistentVolume that shares memory with last.
func csiVolume(name string, spec *v1alpha1.IntentSpec, last v1alpha1.Current, identity string) *corev1.PersistentVolume {
	template, volume := last.Template, ptr.Deref(last.Volume, v1alpha1.Volume{})
	attributes := map[string]string{identityAttribute: identity}
	maps.Copy(attributes, volume.Context)
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Annotations: map[string]string{ProvisionedByAnnotation: spec.Driver},
			Finalizers:  []string{Finalizer},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(spec.Size.Value(), resource.BinarySI)},
			AccessModes:                   template.AccessModes,
			VolumeMode:                    &template.VolumeMode,
			StorageClassName:              last.StorageClassName,
			MountOptions:                  template.MountOptions,
			PersistentVolumeReclaimPolicy: spec.ReclaimPolicy,
			NodeAffinity:                  nodeAffinity(volume.AccessibleTopology),
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver:                     spec.Driver,
				VolumeHandle:               spec.VolumeHandle,
				VolumeAttributes:           attributes,
				FSType:                     template.FSType,
				ReadOnly:                   template.ReadOnly,
				ControllerPublishSecretRef: coreSecret(template.ControllerPublishSecretRef),
				ControllerExpandSecretRef:  coreSecret(template.ControllerExpandSecretRef),
				NodeStageSecretRef:         coreSecret(template.NodeStageSecretRef),
				NodePublishSecretRef:       coreSecret(template.NodePublishSecretRef),
				NodeExpandSecretRef:        coreSecret(template.NodeExpandSecretRef),
			}},
		},
	}
	if last.Claim != nil {
		pv.Spec.ClaimRef = claimRef(last.Claim)
	}
	if template.AttributesClassName != "" {
		pv.Spec.VolumeAttributesClassName = &template.AttributesClassName
	}
	for stem, ref := range map[string]*v1alpha1.SecretReference{DeletionSecretStem: last.SecretRef, modifySecretStem: template.ControllerModifySecretRef} {
		if ref != nil {
			pv.Annotations[stem+"-name"], pv.Annotations[stem+"-namespace"] = ref.Name, ref.Namespace
		}
	}
	return pv
}

func claimRef(claim *v1alpha1.ClaimReference) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
}

// inTreeForm returns a copy of a CSI PersistentVolume as the plugin would have made it.
func inTreeForm(pv *corev1.PersistentVolume, plugin string) (*corev1.PersistentVolume, error) {
	translated, err := csitranslation.New().TranslateCSIPVToInTree(pv)
	if err != nil {
		return nil, fmt.Errorf("translating PersistentVolume %s for the plugin %s: %w", pv.Name, plugin, err)
	}
	translated.Annotations[ProvisionedByAnnotation] = plugin
	return translated, nil
}

func nodeAffinity(segments []v1alpha1.Segment) *corev1.VolumeNodeAffinity {
	var terms []corev1.NodeSelectorTerm
	for _, s := range segments {
		var expressions []corev1.NodeSelectorRequirement
		for _, key := range slices.Sorted(maps.Keys(s)) {
			expressions = append(expressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{s[key]}})
		}
		if len(expressions) > 0 {
			terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: expressions})
		}
	}
	if len(terms) == 0 {
		return nil
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
}

func coreSecret(ref *v1alpha1.SecretReference) *corev1.SecretReference {
	if ref == nil {
		return nil
	}
	return &corev1.SecretReference{Namespace: ref.Namespace, Name: ref.Name}
}
