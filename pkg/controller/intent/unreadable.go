package intent

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/controller"
)

// leaveAlone is all that is done for an unreadable intent: it is named wherever
// someone may be waiting for it. Its mend wakes the loop.
func (p *pass) leaveAlone(ctx context.Context) {
	p.Seen.Unreadable = true
	klog.FromContext(ctx).Error(p.Latest.ReadError(), "An intent waits for an operator")
	p.Events.Warning(p.Latest, controller.EventIntentUnreadable, p.Latest.Unreadable)
	if pv := p.view.PV(); pv != nil {
		p.Events.Warning(pv.PersistentVolume, controller.EventIntentUnreadable, p.Latest.Unreadable)
	} else if p.view.ClaimWaits() {
		p.tellClaim("Waiting for an operator: " + p.Latest.Unreadable)
	}
}
