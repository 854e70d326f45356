package cluster

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// Question is what a deleter wants to know of the whole cluster.
type Question struct {
	Volume request.VolumeID
	// The rest may be empty.
	Name  string
	Class string
	Claim types.NamespacedName
}

// Findings answer a Question.
type Findings struct {
	Holders []lifecycle.PV
	Named   *lifecycle.PV
	Class   *lifecycle.Terms
	// Namesake means that a PV of this driver names a claim of that namespace and
	// name, or was made by hand and so may be the data of any claim.
	Namesake bool
}

// census lets concurrent questions share one listing. The API server cannot
// select PVs by handle, so each answer takes a look at all of them.
type census struct {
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

// Census answers past the cache, from a listing that starts after it was asked.
func (r *Reader) Census(ctx context.Context, question Question) (Findings, error) {
	c := &r.census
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
	c := &r.census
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
				findings[q].Class = ClassFacts(&classes.Items[i])
			}
		}
	}

	err := EachPage(ctx, r.live, &corev1.PersistentVolumeList{}, func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			pv := &page.Items[i]
			id := request.IDOf(pv)
			for q, question := range questions {
				r.note(&findings[q], question, pv, id)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return findings, nil
}

func (r *Reader) note(findings *Findings, question Question, pv *corev1.PersistentVolume, id request.VolumeID) {
	if pv.Name == question.Name {
		findings.Named = r.VolumeFacts(pv)
	}
	if id.Driver != question.Volume.Driver {
		return
	}
	if id.Same(question.Volume) {
		findings.Holders = append(findings.Holders, *r.VolumeFacts(pv))
	}
	if ref := pv.Spec.ClaimRef; !r.dynamic(pv) || ref != nil && ref.Name == question.Claim.Name && ref.Namespace == question.Claim.Namespace {
		findings.Namesake = true
	}
}
