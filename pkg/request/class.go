package request

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

// Parameters with reservedPrefix are meant for the sidecar, not for the driver.
const (
	reservedPrefix  = "csi.storage.k8s.io/"
	fsTypeParameter = reservedPrefix + "fstype"
)

// csiClass returns the class itself, or a translated copy if it names the
// in-tree plugin. Only for Portworx does the copy name the driver instead.
func (s Settings) csiClass(class *storagev1.StorageClass) (*storagev1.StorageClass, error) {
	if !s.Scope().Replaces(class.Provisioner) {
		return class, nil
	}
	translated, err := csitranslation.New().TranslateInTreeStorageClassToCSI(klog.Background(), class.Provisioner, class)
	if err != nil {
		return nil, classError(class, fmt.Errorf("it cannot be translated for %s: %w", s.Driver.Name, err))
	}
	return translated, nil
}

// fsType returns the file system that the class asks for, if any.
func fsType(class *storagev1.StorageClass) (string, error) {
	var keys []string
	for key := range class.Parameters {
		if key == fsTypeParameter || strings.ToLower(key) == "fstype" {
			keys = append(keys, key)
		}
	}
	switch len(keys) {
	case 0:
		return "", nil
	case 1:
		return class.Parameters[keys[0]], nil
	}
	slices.Sort(keys)
	return "", classError(class, fmt.Errorf("the parameters %q all name the file system, and only one may", keys))
}

// driverParameters returns the class's parameters that are meant for the driver.
func driverParameters(class *storagev1.StorageClass) (map[string]string, error) {
	parameters := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(class.Parameters)) {
		switch {
		case !strings.HasPrefix(key, reservedPrefix):
			parameters[key] = class.Parameters[key]
		case key != fsTypeParameter && !isSecretParameter(key):
			return nil, classError(class, fmt.Errorf("the parameter %.100q is unknown, and the prefix %s is reserved", key, reservedPrefix))
		}
	}
	return parameters, nil
}

func classError(class *storagev1.StorageClass, cause error) error {
	return fmt.Errorf("StorageClass %s: %w; recreate the class with that corrected", class.Name, cause)
}
