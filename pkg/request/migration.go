package request

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

// Handle returns the driver and the volume ID of a CSI PersistentVolume or of a
// migrated in-tree one. For any other, both are empty.
func Handle(pv *corev1.PersistentVolume) (driver, handle string) {
	pv, err := csiForm(pv)
	if err != nil {
		return "", ""
	}
	return pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeHandle
}

// csiForm returns pv itself if it has a CSI source, and otherwise a translated copy.
func csiForm(pv *corev1.PersistentVolume) (*corev1.PersistentVolume, error) {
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

// inTreeForm returns a copy of a CSI PersistentVolume as the plugin would have made it.
func inTreeForm(pv *corev1.PersistentVolume, plugin string) (*corev1.PersistentVolume, error) {
	translated, err := csitranslation.New().TranslateCSIPVToInTree(pv)
	if err != nil {
		return nil, fmt.Errorf("translating PersistentVolume %s for the plugin %s: %w", pv.Name, plugin, err)
	}
	translated.Annotations[ProvisionedByAnnotation] = plugin
	return translated, nil
}

// csiClass returns the class itself, or a translated copy if it names the
// in-tree plugin. Only for Portworx does the copy name the driver instead.
func (s Settings) csiClass(class *storagev1.StorageClass) (*storagev1.StorageClass, error) {
	if !s.replaces(class.Provisioner) {
		return class, nil
	}
	translated, err := csitranslation.New().TranslateInTreeStorageClassToCSI(klog.Background(), class.Provisioner, class)
	if err != nil {
		return nil, classError(class, fmt.Errorf("it cannot be translated for %s: %w", s.Driver.Name, err))
	}
	return translated, nil
}
