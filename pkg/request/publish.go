package request

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const identityAttribute = "storage.kubernetes.io/csiProvisionerIdentity"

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

// PersistentVolume returns the PersistentVolume that gives a spec's volume to its claim.
func PersistentVolume(spec *v1alpha1.IntentSpec, identity string) (*corev1.PersistentVolume, error) {
	switch {
	case spec.VolumeHandle == "":
		return nil, errors.New("the intent has no volume handle")
	case spec.VolumeName == "" || spec.Template == nil || spec.Claim == nil:
		return nil, errors.New("the intent lacks the volume name, template or claim that a PersistentVolume is made from")
	case spec.Volume != nil && spec.Volume.Defect != "":
		return nil, fmt.Errorf("the volume cannot serve its claim: %s", spec.Volume.Defect)
	}
	pv := csiVolume(spec.DeepCopy(), identity)
	pv.Spec.ClaimRef.ResourceVersion = spec.Template.ClaimResourceVersion
	if plugin := spec.Template.InTreePlugin; plugin != "" {
		return inTreeForm(pv, plugin)
	}
	return pv, nil
}

// RestoredVolume returns the PersistentVolume that an order to restore asks for.
func RestoredVolume(intent *v1alpha1.VolumeProvisioningIntent, identity string) (*corev1.PersistentVolume, error) {
	spec := intent.Spec.DeepCopy()
	spec.VolumeName, spec.ReclaimPolicy = intent.Name, corev1.PersistentVolumeReclaimRetain
	var restore v1alpha1.Restore
	if spec.Order != nil && spec.Order.Restore != nil {
		restore = *spec.Order.Restore
	}
	override(spec, restore)
	switch {
	case spec.VolumeHandle == "":
		return nil, errors.New("the volume's handle is unknown; find it on the backend and give it in the order")
	case spec.Size.Sign() <= 0:
		return nil, errors.New("the volume's size is unknown; give it in the order")
	case spec.Template.VolumeMode == "":
		return nil, errors.New("the volume mode is unknown, and a wrong guess could format the volume; give Filesystem or Block in the order")
	}
	pv := csiVolume(spec, identity)
	if plugin := spec.Template.InTreePlugin; plugin != "" {
		// The in-tree form can lose parts of a handle. The CSI form serves any claim as well.
		if inTree, err := inTreeForm(pv, plugin); err == nil {
			if _, handle := Handle(inTree); handle == spec.VolumeHandle {
				return inTree, nil
			}
		}
	}
	return pv, nil
}

func override(spec *v1alpha1.IntentSpec, restore v1alpha1.Restore) {
	spec.Claim = restore.Claim
	spec.Size = ptr.Deref(restore.Size, spec.Size)
	if restore.StorageClassName != "" {
		spec.Class = &v1alpha1.ClassReference{Name: restore.StorageClassName}
	}
	template := cmp.Or(spec.Template, &v1alpha1.Template{})
	template.VolumeMode = cmp.Or(restore.VolumeMode, template.VolumeMode)
	template.FSType = cmp.Or(restore.FSType, template.FSType)
	if template.VolumeMode == corev1.PersistentVolumeBlock {
		template.FSType = ""
	}
	if len(restore.AccessModes) > 0 {
		template.ReadOnly = template.ReadOnly && slices.Equal(restore.AccessModes, template.AccessModes)
		template.AccessModes = restore.AccessModes
	} else if len(template.AccessModes) == 0 {
		template.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	spec.Template = template
}

// csiVolume returns a PersistentVolume that shares memory with the spec.
func csiVolume(spec *v1alpha1.IntentSpec, identity string) *corev1.PersistentVolume {
	template, volume := spec.Template, ptr.Deref(spec.Volume, v1alpha1.Volume{})
	attributes := map[string]string{identityAttribute: identity}
	maps.Copy(attributes, volume.Context)
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        spec.VolumeName,
			Annotations: map[string]string{ProvisionedByAnnotation: spec.Driver},
			Finalizers:  []string{PVFinalizer},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: binarySize(spec.Size.Value())},
			AccessModes:                   template.AccessModes,
			VolumeMode:                    &template.VolumeMode,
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
	if claim := spec.Claim; claim != nil {
		pv.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	}
	if spec.Class != nil {
		pv.Spec.StorageClassName = spec.Class.Name
	}
	if template.AttributesClassName != "" {
		pv.Spec.VolumeAttributesClassName = &template.AttributesClassName
	}
	// Empty annotations state that deletion takes no secret. That is not known
	// of a volume made by others, whose class is then left to say.
	if spec.SecretRef != nil || spec.Origin != v1alpha1.OriginAdopted && spec.Origin != v1alpha1.OriginAudit {
		annotateSecret(pv, deletionSecretStem, ptr.Deref(spec.SecretRef, v1alpha1.SecretReference{}))
	}
	if ref := template.ControllerModifySecretRef; ref != nil {
		annotateSecret(pv, modifySecretStem, *ref)
	}
	return pv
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
