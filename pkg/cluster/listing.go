package cluster

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const (
	// MaxLag is how long a deletion relies on what was last known of all objects of a kind.
	// One that is made meanwhile stops it only if the watch reports that in time.
	MaxLag = 2 * time.Second

	// After listingBurst in a row, listings are listingPace apart, so that volumes which
	// come due one by one share them too.
	listingBurst = 5
	listingPace  = 5 * time.Second
)

// Listing is what all PVs of the cluster said at one moment. The API server cannot
// select PVs by handle, so only a look at all of them shows that none has a volume.
type Listing struct {
	// PVs has the names of this driver's PVs, by the key of their volume.
	PVs map[string][]string
	// Mentions has the name of a PV for each of the words of Mentions.
	Mentions map[string]string
	// Rescued are the claims that a PV made by hand is for.
	Rescued sets.Set[types.NamespacedName]

	started, ended time.Time
	err            error
}

type listings struct {
	pace *rate.Limiter
	// mu is held during a listing, so that those who wait for it may use it too.
	mu   sync.Mutex
	last *Listing
}

func newListings() *listings {
	return &listings{pace: rate.NewLimiter(rate.Every(listingPace), listingBurst)}
}

// Listing returns a listing that started after a moment, and ended no more than MaxLag ago.
// It must not be changed.
func (r *Reader) Listing(ctx context.Context, after time.Time) (*Listing, error) {
	c := r.listings
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil || c.last.started.Before(after) || time.Since(c.last.ended) > MaxLag {
		if err := c.pace.Wait(ctx); err != nil {
			return nil, err
		}
		c.last = r.list(ctx)
		time.AfterFunc(2*MaxLag, c.free)
	}
	return c.last, c.last.err
}

// free drops a listing that is of no more use, since it is as large as the cluster.
func (c *listings) free() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last != nil && time.Since(c.last.ended) > MaxLag {
		c.last = nil
	}
}

func (r *Reader) list(ctx context.Context) *Listing {
	l := &Listing{PVs: map[string][]string{}, Mentions: map[string]string{}, Rescued: sets.New[types.NamespacedName](), started: time.Now()}
	l.err = r.EachVolume(ctx, func(pv *corev1.PersistentVolume) {
		if id := volumeid.Of(pv); id.Driver == r.scope.Driver {
			l.PVs[id.Key()] = append(l.PVs[id.Key()], pv.Name)
		}
		for _, word := range Mentions(pv) {
			l.Mentions[strings.Clone(word)] = pv.Name // A word must not keep its whole text in memory.
		}
		if claim, ok := RescuedClaim(pv); ok {
			l.Rescued.Insert(claim)
		}
	})
	l.ended = time.Now()
	return l
}
