package volumeid

import (
	"encoding/json"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

// Of returns the ID of a CSI PersistentVolume or of a migrated in-tree one. For
// any other it is empty.
func Of(pv *corev1.PersistentVolume) ID {
	translated, err := CSIForm(pv)
	if err != nil {
		return ID{}
	}
	return ID{Driver: translated.Spec.CSI.Driver, Handle: translated.Spec.CSI.VolumeHandle, InTree: pv.Spec.CSI == nil}
}

// CSIForm returns pv itself if it has a CSI source, and otherwise a translated copy.
func CSIForm(pv *corev1.PersistentVolume) (*corev1.PersistentVolume, error) {
	if pv.Spec.CSI != nil {
		return pv, nil
	}
	translator := csitranslation.New()
	if !translator.IsPVMigratable(pv) {
		return nil, fmt.Errorf("PersistentVolume %s belongs neither to a CSI driver nor to a migrated in-tree plugin", pv.Name)
	}
	translated, err := translator.TranslateInTreePVToCSI(klog.Background(), pv)
	if err != nil {
		return nil, fmt.Errorf("translating in-tree PersistentVolume %s to CSI: %w", pv.Name, err)
	}
	return translated, nil
}

var word = regexp.MustCompile(`[\w-]+`)

// Mentions returns the words of a PersistentVolume's source, and its claim as
// namespace/name. A hostPath or nfs source has no handle, yet it reaches a
// volume's data through a folder that is called by the volume's name or ID.
func Mentions(pv *corev1.PersistentVolume) []string {
	source, _ := json.Marshal(pv.Spec.PersistentVolumeSource) // API types always encode.
	words := word.FindAllString(string(source), -1)
	if claim := pv.Spec.ClaimRef; claim != nil {
		words = append(words, claim.Namespace+"/"+claim.Name)
	}
	return words
}
