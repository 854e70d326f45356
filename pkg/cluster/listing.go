package cluster

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Question is what has to be known of the whole cluster before a volume is deleted.
type Question struct {
	Volume volumeid.ID
	// Class and Words may be empty.
	Class string
	Words []string
}

// Findings answer a Question.
type Findings struct {
	Holders []standing.PV
	Class   *storagev1.StorageClass
	// Mentioned means that a PV made by hand has one of the words.
	Mentioned bool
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

	err := EachPage(ctx, r.live, &corev1.PersistentVolumeList{}, func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			pv := &page.Items[i]
			if pvspec.IsStandIn(pv) {
				continue
			}
			id, words := volumeid.Of(pv), sets.New(Mentions(pv)...)
			for q, question := range questions {
				if id.Same(question.Volume) {
					findings[q].Holders = append(findings[q].Holders, *r.VolumeFacts(pv))
				}
				findings[q].Mentioned = findings[q].Mentioned || words.HasAny(question.Words...)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return findings, nil
}
