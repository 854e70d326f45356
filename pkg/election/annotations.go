package election

import (
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

const (
	// renewedAtAnnotation repeats spec.renewTime. Another provisioner keeps the annotation
	// but changes spec.renewTime, so a mismatch shows that it has owned the Lease.
	renewedAtAnnotation = "volumeledger.io/renewed-at"
	// otherProvisionerAnnotation is when the Lease was last taken over from another provisioner.
	otherProvisionerAnnotation = "volumeledger.io/rival-until"
	// holderAnnotation is a Holder in JSON.
	holderAnnotation = "volumeledger.io/flags"
)

// HeldByLedger reports whether the last holder to write the Lease was one of our
// sidecars. It does not say whether that holder is still alive.
func HeldByLedger(lease *coordinationv1.Lease) bool {
	return lease.Spec.RenewTime != nil && lease.Annotations[renewedAtAnnotation] == formatTime(lease.Spec.RenewTime.Time)
}

// Holder is what a sidecar publishes about itself on its Lease. It is one annotation, so
// that an older sidecar replaces all of it.
type Holder struct {
	classpolicy.Flags
	ObeysPause bool `json:"obeysPause"`
}

// HolderOf describes the sidecar that last owned a Lease, if it is ours.
func HolderOf(lease *coordinationv1.Lease) (holder Holder, known bool) {
	known = HeldByLedger(lease) && json.Unmarshal([]byte(lease.Annotations[holderAnnotation]), &holder) == nil
	return holder, known
}

// annotate marks a Lease that is about to be written as ours.
func annotate(lease *coordinationv1.Lease, flags classpolicy.Flags, otherProvisionerUntil time.Time) {
	holder, _ := json.Marshal(Holder{Flags: flags, ObeysPause: true}) // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, holderAnnotation, string(holder))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, renewedAtAnnotation, formatTime(lease.Spec.RenewTime.Time))
	if !otherProvisionerUntil.IsZero() {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, otherProvisionerAnnotation, formatTime(otherProvisionerUntil))
	}
}

// otherProvisionerUntil returns the last moment at which another provisioner may have led, or zero
// if none has. It goes by the Lease that is being replaced, which is nil if there was none.
func otherProvisionerUntil(replaced *coordinationv1.Lease, now time.Time) time.Time {
	if replaced == nil {
		return time.Time{}
	}
	if !HeldByLedger(replaced) {
		return now
	}
	value, found := replaced.Annotations[otherProvisionerAnnotation]
	if !found {
		return time.Time{}
	}
	until, err := time.Parse(time.RFC3339, value)
	if err != nil {
		return now // A later time is safer, because more orphans are then held.
	}
	return until
}

func formatTime(t time.Time) string { return t.UTC().Format(metav1.RFC3339Micro) }
