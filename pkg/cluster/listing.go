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
	// A listing is used for listingLife, or for listingShare times as long as it took
	// if that is longer. So listing takes a bounded share of the time at any size.
	listingLife  = 10 * time.Second
	listingShare = 10
	// After listingBurst in a row, listings are half that time apart, so that volumes
	// which come due one by one share them too.
	listingBurst = 5
)

// Listing is what all PVs of the cluster said at one moment. The API server cannot
// select PVs by handle, so only a look at all of them shows that none has a volume.
type Listing struct {
	// Holders has the names of this driver's PVs, by the key of their volume.
	Holders map[string][]string
	// Mentions has the name of a PV for each of the words of Mentions.
	Mentions map[string]string
	// Rescued are the claims that a PV made by hand is for.
	Rescued sets.Set[types.NamespacedName]

	started time.Time
	err     error
}

type listings struct {
	pace *rate.Limiter
	// mu is held during a listing, so that those who wait for it may use it too.
	mu   sync.Mutex
	last *Listing
}

func newListings() *listings {
	return &listings{pace: rate.NewLimiter(rate.Every(listingLife/2), listingBurst)}
}

// Listing returns a recent listing that started after a moment. It must not be changed.
func (r *Reader) Listing(ctx context.Context, after time.Time) (*Listing, error) {
	c := r.listings
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil || c.last.started.Before(after) {
		if err := c.pace.Wait(ctx); err != nil {
			return nil, err
		}
		listing := r.list(ctx)
		c.last = listing
		life := max(listingLife, listingShare*time.Since(listing.started))
		c.pace.SetLimit(rate.Every(life / 2))
		if listing.err != nil {
			life = time.Second // Those who waited share the failure, and a later try does not.
		}
		started := listing.started
		time.AfterFunc(life, func() { c.forget(started) })
	}
	return c.last, c.last.err
}

func (c *listings) forget(started time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last != nil && c.last.started.Equal(started) {
		c.last = nil
	}
}

func (r *Reader) list(ctx context.Context) *Listing {
	l := &Listing{Holders: map[string][]string{}, Mentions: map[string]string{}, Rescued: sets.New[types.NamespacedName](), started: time.Now()}
	l.err = r.EachVolume(ctx, func(pv *corev1.PersistentVolume) {
		if id := volumeid.Of(pv); id.Driver == r.settings.Driver.Name {
			l.Holders[id.Key()] = append(l.Holders[id.Key()], pv.Name)
		}
		for _, word := range Mentions(pv) {
			l.Mentions[strings.Clone(word)] = pv.Name // A word must not keep its whole text in memory.
		}
		if claim, ok := RescuedClaim(pv); ok {
			l.Rescued.Insert(claim)
		}
	})
	return l
}
