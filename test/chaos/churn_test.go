package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
	"github.com/volume-ledger/volume-ledger/test/proxy"
)

// maxUnderWay keeps the users from running far ahead of a sidecar that is down much of the time.
const maxUnderWay = 150

// churn plays the users: a goroutine for each claim, which outlasts an API server that is down.
type churn struct {
	ctx      context.Context
	world    *harness.World
	recorder *oracle.Recorder
	// ordinary is the class of most claims. The volumes of shared have one folder.
	ordinary, shared *storagev1.StorageClass
	// These have a deletion delay. That of longDelay outlasts any run, so that a restore always comes in time.
	briefDelay, longDelay, sharedDelay *storagev1.StorageClass
	// blocked has the names of the claims whose PVs admission refuses.
	blocked sync.Map
	// orderedDeleted has, by its handle, the claim of each Released volume that was ordered deleted.
	orderedDeleted sync.Map

	scripts  []script
	started  int
	underWay atomic.Int64

	mu       sync.Mutex
	failures []error
}

func (s *run) newChurn() *churn {
	class := func(name string) harness.ClassBuilder { return s.Class(name).Secret("provisioner", "backend") }
	deletingOrphans := func(name string) harness.ClassBuilder {
		return class(name).Annotate(ledgerv1.OrphanPolicyAnnotation, string(ledgerv1.OrphanPolicyDelete))
	}
	const delay = ledgerv1.DeletionDelayAnnotation
	c := &churn{
		ctx: s.t.Context(), world: s.World, recorder: s.recorder, scripts: assignScripts(s.random, *claims),
		ordinary: deletingOrphans("fast").Create(),
		shared:   class("shared").Parameter(oracle.FolderParameter, "team").Create(),

		briefDelay:  deletingOrphans("brief-delay").Annotate(delay, "3s").Create(),
		longDelay:   deletingOrphans("long-delay").Annotate(delay, "7d").Create(),
		sharedDelay: class("shared-delay").Parameter(oracle.FolderParameter, "archive").Annotate(delay, "3s").Create(),
	}
	for _, r := range s.replicas {
		r.api.Answer(http.StatusForbidden, func(request proxy.Request) bool {
			pv, ok := request.Object.(*corev1.PersistentVolume)
			return ok && pv.Spec.ClaimRef != nil && c.isBlocked(pv.Spec.ClaimRef.Name)
		})
	}
	return c
}

func (c *churn) isBlocked(claim string) bool {
	_, blocked := c.blocked.Load(claim)
	return blocked
}

func (c *churn) hasRoom() bool { return c.underWay.Load() < maxUnderWay }

func (c *churn) isOver() bool { return c.underWay.Load() == 0 }

func (c *churn) start(random *rand.Rand) {
	script := c.scripts[c.started]
	c.started++
	u := &user{
		churn:       c,
		claim:       c.world.Claim(fmt.Sprintf("%s-%d", script.name, c.started), c.ordinary).Object(),
		deleteAfter: time.Duration(random.Int64N(int64(3 * time.Second))),
	}
	c.underWay.Add(1)
	go func() {
		defer c.underWay.Add(-1)
		if err := u.do(script.steps...); err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.failures = append(c.failures, fmt.Errorf("claim %s: %w", u.claim.Name, err))
		}
	}()
}
