package volumeid

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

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

var (
	word = regexp.MustCompile(`[\w-]+`)
	// hexID finds the end of a UUID, or the digits of an ID, inside a longer name.
	hexID   = regexp.MustCompile(`[0-9a-f]{12,}`)
	uuidEnd = regexp.MustCompile(`-[0-9a-f]{12}$`)
)

// Mentions splits a PersistentVolume's source into words. A hostPath or nfs source, or
// another driver's, can use a volume's data through a folder that is named after the
// volume or its ID. The result then includes one of that volume's Words.
func Mentions(pv *corev1.PersistentVolume) []string {
	source, _ := json.Marshal(pv.Spec.PersistentVolumeSource) // API types always encode.
	return append(word.FindAllString(string(source), -1), hexID.FindAllString(string(source), -1)...)
}

// IDsInPaths returns those of a PersistentVolume's Mentions that may be the ID of
// a volume that it uses through a path, and not through that volume's handle.
func IDsInPaths(pv *corev1.PersistentVolume) []string {
	if source := pv.Spec.CSI; source != nil {
		// Ceph's static handle is an image's name, which ends like the handle that CreateVolume returns.
		paths := &corev1.CSIPersistentVolumeSource{VolumeAttributes: source.VolumeAttributes, VolumeHandle: uuidEnd.FindString(source.VolumeHandle)}
		pv = &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: paths}}}
	}
	// An ID has a digit, is longer than "ext4", and is no longer than CSI allows.
	return slices.DeleteFunc(Mentions(pv), func(word string) bool {
		return len(word) <= len("ext4") || len(word) > 128 || !strings.ContainsAny(word, "0123456789")
	})
}

// Words returns what to look for among Mentions: a volume's name, its handle, and the
// last long hexadecimal part of each, which a folder's name is sure to keep. Earlier parts
// may name a cluster or a pool. So may the last part of a handle that contains the name.
func Words(name, handle string) []string {
	words := []string{name, handle, lastHexID(name)}
	if words[2] == "" || !strings.Contains(handle, words[2]) {
		words = append(words, lastHexID(handle))
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

func lastHexID(text string) string {
	if parts := hexID.FindAllString(text, -1); len(parts) > 0 {
		return parts[len(parts)-1]
	}
	return ""
}
