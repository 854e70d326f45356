// Package classpolicy says what a StorageClass means for its orphans, and for Released volumes.
//
// Invariant: unknown means unsafe. Volumes are assumed to share data unless the table
// of drivers, a short list of safe parameters, or an admin's annotation shows otherwise.
package classpolicy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// minUIDDigits is how much of the claim's UID a volume's name must keep. With
// less, CreateVolume may return the volume of an earlier claim.
const minUIDDigits = 12

// Flags are the sidecar's flags that affect orphans.
type Flags struct {
	OrphanPolicy        v1alpha1.OrphanPolicy `json:"orphanPolicy"`
	ExtraCreateMetadata bool                  `json:"extraCreateMetadata"`
	VolumeNamePrefix    string                `json:"volumeNamePrefix"`
	// VolumeNameUUIDLength is -1 for the whole UID, dashes included.
	VolumeNameUUIDLength int `json:"volumeNameUUIDLength"`
}

// Terms are what a class says about its orphans.
type Terms struct {
	// ClassUID distinguishes a class from a recreated one of the same name.
	ClassUID types.UID
	Reclaim  corev1.PersistentVolumeReclaimPolicy
	// Orphan is the class's annotation. A mistyped one counts as Hold.
	Orphan  v1alpha1.OrphanPolicy
	Sharing v1alpha1.DataSharing
	// Cause says why volumes may share data. It is set even if an admin has annotated the class with Delete.
	Cause string
	// Created is when the class was created. An older volume may have had other parameters.
	Created time.Time
	Delay   v1alpha1.Delay
}

// Of returns the terms of a class, for a claim with these annotations, which may be nil.
func Of(driver string, class *storagev1.StorageClass, claimAnnotations map[string]string, flags Flags) Terms {
	terms := Terms{ClassUID: class.UID, Reclaim: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete), Sharing: v1alpha1.DataSharingNever}
	if value, ok := class.Annotations[v1alpha1.OrphanPolicyAnnotation]; ok {
		terms.Orphan = v1alpha1.OrphanPolicyHold
		if value == string(v1alpha1.OrphanPolicyDelete) {
			terms.Orphan = v1alpha1.OrphanPolicyDelete
		}
	}
	row := rowOf(driver)
	terms.Delay, terms.Created = DelayOf(class.Annotations), class.CreationTimestamp.Time
	byClass := cmp.Or(row.checkName(flags), row.checkClass(input{class.Parameters, flags}))
	// The admin's annotation covers the class only, since an admin cannot know what claims will ask for.
	byClaim := row.checkClaim(claimAnnotations)
	if terms.Cause = cmp.Or(byClaim, byClass); byClaim != "" || byClass != "" && terms.Orphan != v1alpha1.OrphanPolicyDelete {
		terms.Sharing = v1alpha1.DataSharingPossible
	}
	return terms
}

// DriverOf returns the CSI driver of a class, or an empty string if no CSI driver serves it.
func DriverOf(class *storagev1.StorageClass) string {
	if migrated, err := csitranslation.New().GetCSINameFromInTreeName(class.Provisioner); err == nil {
		return migrated
	}
	if strings.Contains(class.Provisioner, "/") {
		return "" // The name of a CSI driver has no slash.
	}
	return class.Provisioner
}

// Recorded returns the terms that were stored with a request.
func Recorded(spec *v1alpha1.IntentSpec) Terms {
	return Terms{Reclaim: spec.ReclaimPolicy, Orphan: spec.OrphanPolicy, Sharing: spec.DataSharing, Cause: spec.DataSharingCause}
}

// Shares reports whether deleting a volume may harm another.
func (t Terms) Shares() bool { return t.Sharing != v1alpha1.DataSharingNever && t.Sharing != "" }

// Retains reports whether the reclaim policy keeps orphans.
func (t Terms) Retains() bool {
	return t.Reclaim != corev1.PersistentVolumeReclaimDelete && t.Orphan != v1alpha1.OrphanPolicyDelete
}

// NeverShares reports whether a driver never lets two volumes share data, whatever the class.
func NeverShares(driver string) bool {
	row := rowOf(driver)
	return !row.unknown && row.always == "" && len(row.parameters)+len(row.annotations) == 0
}

// MayCreateDespite reports whether a driver can make a volume and then answer
// with a gRPC code that otherwise means a refusal.
func MayCreateDespite(driver, code string) bool {
	return slices.Contains(rowOf(driver).createsDespite, code)
}

// CreatesAnotherAfter reports whether a driver that has answered with a gRPC code
// makes a second volume of the name at the next call.
func CreatesAnotherAfter(driver, code string) bool {
	return rowOf(driver).createsAnother && code == "AlreadyExists"
}

// Imports reports whether a claim's annotations can ask a driver for an existing volume.
func Imports(driver string, claimAnnotations map[string]string) bool {
	return rowOf(driver).checkClaim(claimAnnotations) != ""
}

// ReplayDestroys reports whether a driver is known to delete a volume when its request is repeated.
func ReplayDestroys(driver string) bool { return rowOf(driver).replayDestroys }

// Each check returns why volumes may share data, or an empty string if it finds no reason.

func (r row) checkName(flags Flags) string {
	digits := flags.VolumeNameUUIDLength
	if digits < 0 {
		digits = 32
	}
	if r.nameLimit > 0 {
		const dashes = 3 // One after the prefix, and two in that much of a UID.
		digits = min(digits, r.nameLimit-len(flags.VolumeNamePrefix)-dashes)
	}
	if digits < minUIDDigits {
		return fmt.Sprintf("--volume-name-prefix and --volume-name-uuid-length leave fewer than %d digits of the claim's UID in a volume's name", minUIDDigits)
	}
	return ""
}

func (r row) checkClass(in input) string {
	if r.always != "" {
		return r.always
	}
	for _, key := range slices.Sorted(maps.Keys(in.parameters)) {
		if isSafe, listed := r.parameters[shortKey(key)]; listed && !isSafe(in.parameters[key], in) {
			return fmt.Sprintf("the parameter %.100q can lead two volumes to the same data", key)
		}
		if r.unknown && !safeForAnyDriver(key) {
			return fmt.Sprintf("the driver is unknown, and the parameter %.100q may choose where the data is", key)
		}
	}
	return ""
}

func (r row) checkClaim(annotations map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if slices.Contains(r.annotations, shortKey(key)) {
			return fmt.Sprintf("the claim's annotation %.100q can name a volume that already has data", key)
		}
	}
	return ""
}

// shortKey drops a key's prefix and case, since drivers differ in whether they ignore those.
func shortKey(key string) string { return strings.ToLower(key[strings.LastIndex(key, "/")+1:]) }
