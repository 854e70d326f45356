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
	// ExcludeFromBackupLabel keeps intents out of Velero backups: a restored
	// record describes a moment that has passed.
	ExcludeFromBackupLabel = "velero.io/exclude-from-backup"
	// StandInLabel marks a PersistentVolume that exists only while its volume is
	// deleted, for drivers whose DeleteVolume reads one. It names no volume in use.
	StandInLabel = "volumeledger.io/stand-in"

	// OrphanPolicyAnnotation sets the OrphanPolicy of a StorageClass.
	OrphanPolicyAnnotation = "volumeledger.io/orphan-policy"
	// DeletionDelayAnnotation, on a StorageClass or a PersistentVolume, is how long a volume
	// is kept once it is Released under the policy Delete: "90m", "24h" or "7d".
	DeletionDelayAnnotation = "volumeledger.io/deletion-delay"

	// SourceFinalizer keeps the source claim of a clone while the call may be running.
	SourceFinalizer = "volumeledger.io/source-protection"
	// SourceAnnotation gets a new value each time that intents take hold of a source claim.
	// It comes and goes with SourceFinalizer.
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

// Bounds that the schema puts on text from drivers, in characters.
const (
	MaxHandleLength  = 32768
	MaxMessageLength = 1024
)

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// DriverLabelValue is the driver's name where that is a valid label value, and
// otherwise a readable stem followed by a hash of the name.
func DriverLabelValue(driver string) string {
	if len(validation.IsValidLabelValue(driver)) == 0 {
		return driver
	}
	stem := notAlphanumeric.ReplaceAllString(driver, "")
	sum := sha256.Sum256([]byte(driver))
	return stem[:min(len(stem), 47)] + hex.EncodeToString(sum[:8])
}

// Labels returns the labels that every intent of a driver carries.
func Labels(driver string) map[string]string {
	return map[string]string{DriverLabel: DriverLabelValue(driver), ExcludeFromBackupLabel: "true"}
}
