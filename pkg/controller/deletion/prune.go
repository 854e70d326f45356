package deletion

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
)

const (
	recordLife = 30 * 24 * time.Hour
	maxRecords = 10_000
)

// pruner removes old VolumeDeletions: every hour, and within a minute of there being too many.
type pruner struct {
	ledger *ledger.Ledger
	// added counts the records written since the last pruning.
	added atomic.Int64
}

// Start prunes until the context ends.
func (p *pruner) Start(ctx context.Context) error {
	var last time.Time
	var left int
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if time.Since(last) < time.Hour && left+int(p.added.Load()) <= maxRecords {
			return
		}
		p.added.Store(0)
		var err error
		if left, err = p.ledger.PruneDeletions(ctx, clock.Now().Add(-recordLife), maxRecords); err == nil {
			last = time.Now()
		} else if last = (time.Time{}); ctx.Err() == nil {
			klog.ErrorS(err, "Could not prune the records of deletions; will try again")
		}
	}, 30*time.Second, 1, true)
	return nil
}
