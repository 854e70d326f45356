package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
)

// maxUnderWay keeps the users from running far ahead of a sidecar that is down much of the time.
const maxUnderWay = 150

// churn plays the users: a goroutine for each claim, which outlasts an API server that is down.
type churn struct {
	ctx     context.Context
	world   *harness.World
	witness *oracle.Witness
	class   *storagev1.StorageClass

	started  int
	underWay atomic.Int64

	mu       sync.Mutex
	failures []error
}

func newChurn(t *testing.T, w *harness.World, witness *oracle.Witness, class *storagev1.StorageClass) *churn {
	return &churn{ctx: t.Context(), world: w, witness: witness, class: class}
}

func (c *churn) hasRoom() bool { return c.underWay.Load() < maxUnderWay }

func (c *churn) isOver() bool { return c.underWay.Load() == 0 }

// A user has one claim.
type user struct {
	*churn
	claim *corev1.PersistentVolumeClaim
	pv    *corev1.PersistentVolume
	// patience is how long the user waits before a deletion.
	patience time.Duration
}

// fates have shares that add up to 100.
var fates = []struct {
	name  string
	share int
	steps []func(*user) error
}{
	{"stays", 6, steps((*user).bind, (*user).fill)},
	{"retained", 3, steps((*user).bind, (*user).fill, (*user).retain, (*user).deleteClaim)},
	{"retained-no-pv", 3, steps((*user).bind, (*user).fill, (*user).retain, (*user).deleteClaim, (*user).deletePV)},
	{"impatient", 20, steps((*user).linger, (*user).deleteClaim)},
	{"mid-call", 28, steps((*user).awaitIntent, (*user).deleteClaim)},
	{"released", 30, steps((*user).bind, (*user).linger, (*user).deleteClaim)},
	{"pv-first", 10, steps((*user).bind, (*user).deletePV, (*user).linger, (*user).deleteClaim)},
}

func steps(all ...func(*user) error) []func(*user) error {
	return append([]func(*user) error{(*user).create}, all...)
}

func (c *churn) start(random *rand.Rand) {
	fate := fates[0]
	for i, roll := 1, random.IntN(100); roll >= fate.share; i++ {
		roll, fate = roll-fate.share, fates[i]
	}
	c.started++
	u := &user{
		churn:    c,
		claim:    c.world.Claim(fmt.Sprintf("%s-%d", fate.name, c.started), c.class).Object(),
		patience: time.Duration(random.Int64N(int64(3 * time.Second))),
	}
	c.underWay.Add(1)
	go func() {
		defer c.underWay.Add(-1)
		for _, step := range fate.steps {
			if err := step(u); err != nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.failures = append(c.failures, fmt.Errorf("claim %s: %w", u.claim.Name, err))
				return
			}
		}
	}()
}

// insist repeats a request for as long as the API server may be away.
func (u *user) insist(request func(client.Client) error) (err error) {
	_ = wait.PollUntilContextTimeout(u.ctx, 500*time.Millisecond, harness.Timeout, true, func(context.Context) (bool, error) {
		err = request(u.world.Cluster.Client)
		return err == nil, nil
	})
	return err
}

func (u *user) await(holds func() bool) error {
	return wait.PollUntilContextCancel(u.ctx, poll, true, func(context.Context) (bool, error) { return holds(), nil })
}

func (u *user) create() error {
	return u.insist(func(api client.Client) error {
		err := api.Create(u.ctx, u.claim)
		if apierrors.IsAlreadyExists(err) {
			return api.Get(u.ctx, client.ObjectKeyFromObject(u.claim), u.claim)
		}
		return err
	})
}

func (u *user) awaitIntent() error {
	return u.await(func() bool { return u.witness.HasHadIntent(harness.VolumeName(u.claim)) })
}

func (u *user) bind() error {
	if err := u.await(func() bool {
		claim, exists := u.witness.Claim(u.claim.UID)
		return exists && claim.Status.Phase == corev1.ClaimBound
	}); err != nil {
		return err
	}
	u.pv = &corev1.PersistentVolume{}
	return u.insist(func(api client.Client) error {
		return api.Get(u.ctx, client.ObjectKey{Name: harness.VolumeName(u.claim)}, u.pv)
	})
}

func (u *user) fill() error {
	return u.witness.Keep(u.pv.Spec.CSI.VolumeHandle, "data of "+u.claim.Name)
}

func (u *user) retain() error {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`))
	return u.insist(func(api client.Client) error { return api.Patch(u.ctx, u.pv, patch) })
}

func (u *user) linger() error {
	time.Sleep(u.patience)
	return nil
}

func (u *user) deleteClaim() error { return u.delete(u.claim) }

func (u *user) deletePV() error { return u.delete(u.pv) }

func (u *user) delete(object client.Object) error {
	return u.insist(func(api client.Client) error { return client.IgnoreNotFound(api.Delete(u.ctx, object)) })
}
