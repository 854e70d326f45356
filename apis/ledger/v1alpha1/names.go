package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// DriverLabel selects the intents of one driver. Its value is DriverLabelValue.
	DriverLabel = "volumeledger.io/driver"
	// ExcludeFromBackupLabel keeps intents out of Velero backups, because a restored intent
	// would be out of date.
	ExcludeFromBackupLabel = "velero.io/exclude-from-backup"
	// StandInLabel marks a temporary PersistentVolume that exists only during DeleteVolume,
	// for drivers that read the PersistentVolume in that call. It does not mean that the
	// volume is in use.
	StandInLabel = "volumeledger.io/stand-in"

	// OrphanPolicyAnnotation sets the OrphanPolicy of a StorageClass.
	OrphanPolicyAnnotation = "volumeledger.io/orphan-policy"
	// DeletionDelayAnnotation, on a StorageClass or a PersistentVolume, says how long a volume
	// is kept after it is Released with the reclaim policy Delete: "90m", "24h" or "7d".
	DeletionDelayAnnotation = "volumeledger.io/deletion-delay"

	// SourceFinalizer protects the source claim of a clone while CreateVolume may be running.
	SourceFinalizer = "volumeledger.io/source-protection"
	// SourceAnnotation gets a new value each time the sidecar protects a source claim for more
	// intents. It is added and removed together with SourceFinalizer.
	SourceAnnotation = "volumeledger.io/source-of"

	// FieldManager is the name under which the sidecar writes.
	FieldManager = "volume-ledger"
)

// The fields by which the API server can select intents.
const (
	FieldDriver         = "spec.driver"
	FieldClaimNamespace = "spec.claim.namespace"
	FieldClaimUID       = "spec.claim.uid"
	FieldSourceUID      = "spec.source.uid"
	FieldVolumeHandle   = "spec.volumeHandle"
	FieldPhase          = "status.phase"
	FieldReason         = "status.reason"
)

// The schema's limits on text from drivers, in characters.
const (
	MaxHandleLength  = 32768
	MaxMessageLength = 1024
)

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// DriverLabelValue is the driver's name where that is a valid label value, and
// otherwise a readable prefix followed by a hash of the name.
func DriverLabelValue(driver string) string {
	if len(validation.IsValidLabelValue(driver)) == 0 {
		return driver
	}
	prefix := notAlphanumeric.ReplaceAllString(driver, "")
	sum := sha256.Sum256([]byte(driver))
	return prefix[:min(len(prefix), 47)] + hex.EncodeToString(sum[:8])
}

// Labels returns the labels that every intent of a driver carries.
func Labels(driver string) map[string]string {
	return map[string]string{DriverLabel: DriverLabelValue(driver), ExcludeFromBackupLabel: "true"}
}
