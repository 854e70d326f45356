package deletion

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// eventLife is how long the API server keeps an event by default.
const eventLife = time.Hour

// announceWait tells a Released PV why it stays, unless an event says so already.
func (r *reconciler) announceWait(f standing.Facts, step lifecycle.Step) {
	pv := f.PV()
	if pv == nil {
		return
	}
	if last, _ := r.announced.Get(pv.UID); last == step.Why {
		return
	}
	r.announced.Set(pv.UID, step.Why, eventLife)
	if message := "The deletion waits: " + step.Why + "."; step.Action == lifecycle.Warn {
		r.Events.Warning(pv.PersistentVolume, events.VolumeFailedDelete, message)
	} else {
		r.Events.Normal(pv.PersistentVolume, events.VolumeDelete, message)
	}
}

// warn tells a PV that is to be deleted what has failed.
func (r *reconciler) warn(ctx context.Context, f standing.Facts, message string) {
	if reason, _ := f.Due(); reason != "" && f.PV() != nil && ctx.Err() == nil {
		r.Events.Warning(f.PV().PersistentVolume, events.VolumeFailedDelete, message)
	}
}

// describe says whose a deleted volume was, and why it went.
func describe(record *v1alpha1.DeletionSpec) string {
	message := "Deleted volume " + record.VolumeHandle
	if claim := record.Claim; claim != nil {
		message += fmt.Sprintf(" of claim %s/%s", claim.Namespace, claim.Name)
	}
	if record.Reason == v1alpha1.DeletionOrdered {
		return message + ", as ordered by " + cmp.Or(record.OrderedBy, "an operator")
	}
	return fmt.Sprintf("%s, which was never used (%s)", message, record.Reason)
}
