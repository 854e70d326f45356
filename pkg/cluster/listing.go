package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Question is what has to be known of the whole cluster before a volume is deleted.
type Question struct {
	Volume volumeid.ID
	// Class may be empty, and Claim counts only with Words.
	Class string
	Claim types.NamespacedName
	Words []string
}

// Findings answer a Question.
type Findings struct {
	Holders []standing.PV
	Class   *storagev1.StorageClass
	// MentionedBy is a PV that has one of the words.
	MentionedBy string
	// Rescued means that a PV made by hand is for the claim.
	Rescued bool
}

// listings lets concurrent questions share one listing. The API server cannot
// select PVs by handle, so each answer takes a look at all of them.
type listings struct {
	mu      sync.Mutex
	next    *round
	running bool
}

type round struct {
	questions []Question
	findings  []Findings
	err       error
	done      chan struct{}
}

// Find answers past the cache, from a listing that starts after it was asked.
func (r *Reader) Find(ctx context.Context, question Question) (Findings, error) {
	c := &r.listings
	c.mu.Lock()
	if c.next == nil {
		c.next = &round{done: make(chan struct{})}
	}
	mine, seat := c.next, len(c.next.questions)
	mine.questions = append(mine.questions, question)
	if !c.running {
		c.running = true
		// The listing serves others too, so it does not end with this caller.
		go r.runRounds(context.WithoutCancel(ctx))
	}
	c.mu.Unlock()

	select {
	case <-ctx.Done():
		return Findings{}, ctx.Err()
	case <-mine.done:
	}
	if mine.err != nil {
		return Findings{}, mine.err
	}
	return mine.findings[seat], nil
}

func (r *Reader) runRounds(ctx context.Context) {
	c := &r.listings
	for {
		c.mu.Lock()
		current := c.next
		c.next, c.running = nil, current != nil
		c.mu.Unlock()
		if current == nil {
			return
		}
		current.findings, current.err = r.answer(ctx, current.questions)
		close(current.done)
	}
}

func (r *Reader) answer(ctx context.Context, questions []Question) ([]Findings, error) {
	findings := make([]Findings, len(questions))
	var classes storagev1.StorageClassList
	if err := r.live.List(ctx, &classes); err != nil {
		return nil, fmt.Errorf("listing classes: %w", err)
	}
	for i := range classes.Items {
		for q, question := range questions {
			if question.Class == classes.Items[i].Name {
				findings[q].Class = &classes.Items[i]
			}
		}
	}

	anyWords := slices.ContainsFunc(questions, func(question Question) bool { return len(question.Words) > 0 })
	return findings, r.EachVolume(ctx, func(pv *corev1.PersistentVolume) {
		id := volumeid.Of(pv)
		claim, rescued := RescuedClaim(pv)
		var words sets.Set[string]
		if anyWords {
			words = sets.New(Mentions(pv)...)
		}
		for q, question := range questions {
			found := &findings[q]
			if id.Same(question.Volume) {
				found.Holders = append(found.Holders, *r.VolumeFacts(pv))
			} else if words.HasAny(question.Words...) {
				found.MentionedBy = pv.Name
			}
			found.Rescued = found.Rescued || rescued && claim == question.Claim && len(question.Words) > 0
		}
	})
}
