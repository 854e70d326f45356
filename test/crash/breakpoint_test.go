package crash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/proxy"
)

// A step is the nth write or call of its kind for one claim. Writes that the API server turns down are not counted.
type step struct {
	kind string
	nth  int
}

type moment string

const (
	killBefore moment = "before"
	killAfter  moment = "after"
	replyLost  moment = "lost"
)

type point struct {
	moment moment
	step   step
}

func (p point) String() string { return fmt.Sprintf("%s,%s-%d", p.moment, p.step.kind, p.step.nth) }

// A trace is the steps that one claim has taken through the proxies.
type trace struct {
	// names are those of the claim, its source, and its volume, and the volume's IDs.
	names   []string
	steps   []step
	reached bool
	// resume is closed to let a lost reply be noticed.
	resume chan struct{}
}

func (t *trace) next(kind string) step {
	s := step{kind, 1}
	for slices.Contains(t.steps, s) {
		s.nth++
	}
	return s
}

// A breakpoint follows claims through both proxies, and stops each at one point. With no point it only follows them.
type breakpoint struct {
	point point

	mu     sync.Mutex
	traces []*trace
	armed  bool
}

var errStopped = errors.New("the sidecar is about to be killed")

func (p *breakpoint) follow(names ...string) *trace {
	t := &trace{names: names, resume: make(chan struct{})}
	p.locked(func() { p.traces = append(p.traces, t) })
	return t
}

func (p *breakpoint) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *breakpoint) arm(armed bool) { p.locked(func() { p.armed = armed }) }

func (p *breakpoint) hasStopped(t *trace) (reached bool) {
	p.locked(func() { reached = t.reached })
	return reached
}

func (p *breakpoint) stepsTaken() (count int) {
	p.locked(func() {
		for _, t := range p.traces {
			count += len(t.steps)
		}
	})
	return count
}

var shortNames = strings.NewReplacer("/", "-", ledgerv1.Plural, "intent", ledgerv1.DeletionPlural, "record", "persistentvolumeclaims", "claim", "persistentvolumes", "pv")

func (p *breakpoint) onRequest(ctx context.Context, stage proxy.Stage, r proxy.Request) error {
	if !r.IsWrite() || r.Resource == "events" || r.Resource == "leases" || stage == proxy.After && !r.Applied() {
		return nil
	}
	name := r.Name
	if record, ok := r.Object.(*ledgerv1.VolumeDeletion); ok {
		name = record.Spec.IntentName
	}
	err := p.intercept(ctx, stage, r.Verb+"-"+shortNames.Replace(r.Resource), name, "")
	if errors.Is(err, errStopped) {
		return apierrors.NewInternalError(err)
	}
	return err
}

func (p *breakpoint) onCall(ctx context.Context, stage proxy.Stage, c proxy.Call) error {
	created, _ := c.Response.(*csi.CreateVolumeResponse)
	return p.intercept(ctx, stage, c.Method, c.Volume(), created.GetVolume().GetVolumeId())
}

func (p *breakpoint) intercept(ctx context.Context, stage proxy.Stage, kind, name, volumeID string) error {
	t, err := p.advance(stage, kind, name, volumeID)
	if errors.Is(err, proxy.ErrDrop) {
		select {
		case <-t.resume:
		case <-ctx.Done():
		}
	}
	return err
}

// advance fails what a stopped claim sends, rather than hold it, so that the workers stay free for the other claims.
func (p *breakpoint) advance(stage proxy.Stage, kind, name, volumeID string) (*trace, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.traces, func(t *trace) bool {
		// An intent that is set aside has its volume's name and a suffix.
		return slices.ContainsFunc(t.names, func(own string) bool { return name == own || strings.HasPrefix(name, own+"-") })
	})
	if i < 0 {
		return nil, nil
	}
	t := p.traces[i]
	if volumeID != "" {
		t.names = append(t.names, volumeID)
	}
	if !p.armed || t.reached && p.point.moment == replyLost {
		return t, nil
	}
	current := t.next(kind)
	if stage == proxy.After {
		t.steps = append(t.steps, current)
	}
	t.reached = t.reached || current == p.point.step && (stage == proxy.Before) == (p.point.moment == killBefore)
	switch {
	case !t.reached:
		return t, nil
	case p.point.moment == replyLost:
		return t, proxy.ErrDrop
	default:
		return t, errStopped
	}
}
