package request

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Parameters with reservedPrefix are addressed to the sidecar, not to the driver.
const (
	reservedPrefix  = "csi.storage.k8s.io/"
	fsTypeParameter = reservedPrefix + "fstype"
)

// ClassPolicy returns what a class says about its orphans. A mistyped orphan
// policy counts as Hold.
func ClassPolicy(class *storagev1.StorageClass) (reclaim corev1.PersistentVolumeReclaimPolicy, orphan v1alpha1.OrphanPolicy, sharing v1alpha1.DataSharing) {
	if value, ok := class.Annotations[v1alpha1.OrphanPolicyAnnotation]; ok {
		orphan = v1alpha1.OrphanPolicyHold
		if value == string(v1alpha1.OrphanPolicyDelete) {
			orphan = v1alpha1.OrphanPolicyDelete
		}
	}
	return ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete), orphan, dataSharing(class.Parameters)
}

// claimNameToken matches the drivers' many ways to say "the claim's name", such
// as ${pvc.metadata.name}, ${.PVC.name} and {{ .PVCName }}.
var claimNameToken = regexp.MustCompile(`(?i)(\$\{|\{\{)[^}]*(pvc|claim)[._/-]?(metadata\.)?name\b`)

func dataSharing(parameters map[string]string) v1alpha1.DataSharing {
	var sharing v1alpha1.DataSharing
	for key, value := range parameters {
		switch key = strings.ToLower(key); {
		case value == "":
		case key == "subdir":
			if !strings.Contains(value, "${pv.metadata.name}") {
				return v1alpha1.DataSharingAlways
			}
		case key == "reuseaccesspoint":
			if reuse, _ := strconv.ParseBool(value); reuse {
				return v1alpha1.DataSharingAlways
			}
		case key == "diskname":
			return v1alpha1.DataSharingAlways
		case strings.HasPrefix(key, "tag"), strings.Contains(key, "tags"), strings.Contains(key, "secret"):
			// These say nothing of where the data is.
		case claimNameToken.MatchString(value):
			sharing = v1alpha1.DataSharingByClaimName
		}
	}
	return sharing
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
