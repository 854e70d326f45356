package chaos

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// A user has one claim.
type user struct {
	*churn
	claim *corev1.PersistentVolumeClaim
	pv    *corev1.PersistentVolume
	// volume is what the user has found on the backend for a claim that is stuck.
	volume sampledriver.Volume
	// deleteAfter is how long the user waits before a deletion.
	deleteAfter time.Duration
}

// keepTrying repeats a request for as long as the API server may be down.
func (u *user) keepTrying(request func(client.Client) error) (err error) {
	_ = wait.PollUntilContextTimeout(u.ctx, 500*time.Millisecond, harness.Timeout, true, func(context.Context) (bool, error) {
		err = request(u.world.Cluster.Client)
		return err == nil, nil
	})
	return err
}

func (u *user) await(matches func() bool) error {
	return wait.PollUntilContextCancel(u.ctx, poll, true, func(context.Context) (bool, error) { return matches(), nil })
}

func (u *user) store(object client.Object) error {
	return u.keepTrying(func(api client.Client) error {
		err := api.Create(u.ctx, object)
		if apierrors.IsAlreadyExists(err) {
			return api.Get(u.ctx, client.ObjectKeyFromObject(object), object)
		}
		return err
	})
}

func (u *user) delete(object client.Object) error {
	return u.keepTrying(func(api client.Client) error { return client.IgnoreNotFound(api.Delete(u.ctx, object)) })
}

// intent is the claim's as last seen, or nil.
func (u *user) intent() *harness.Intent { return u.recorder.Intent(harness.VolumeName(u.claim)) }

// another is a user with a claim like this one's, not stored yet.
func (u *user) another(name string) *user {
	claim := u.world.Claim(name, u.ordinary).Object()
	claim.Spec.StorageClassName = u.claim.Spec.StorageClassName
	return &user{churn: u.churn, claim: claim}
}

func (u *user) do(steps ...step) error {
	for _, step := range steps {
		if err := step(u); err != nil {
			return err
		}
	}
	return nil
}

func (u *user) create() error { return u.store(u.claim) }

func (u *user) recreate() error {
	err := u.keepTrying(func(api client.Client) error {
		err := api.Get(u.ctx, client.ObjectKeyFromObject(u.claim), &corev1.PersistentVolumeClaim{})
		return harness.Expect(apierrors.IsNotFound(err), "the former claim is not gone: %v", err)
	})
	if err != nil {
		return err
	}
	u.claim = u.another(u.claim.Name).claim
	return u.create()
}

func (u *user) awaitIntent() error {
	return u.await(func() bool { return u.recorder.HasHadIntent(harness.VolumeName(u.claim)) })
}

// bind waits until the claim is Bound, and writes to its volume.
func (u *user) bind() error {
	var name string
	if err := u.await(func() bool {
		claim, exists := u.recorder.Claim(u.claim.UID)
		if exists && claim.Status.Phase == corev1.ClaimBound {
			name = claim.Spec.VolumeName
		}
		return name != ""
	}); err != nil {
		return err
	}
	u.pv = &corev1.PersistentVolume{}
	if err := u.keepTrying(func(api client.Client) error { return api.Get(u.ctx, client.ObjectKey{Name: name}, u.pv) }); err != nil {
		return err
	}
	id := u.volume.ID
	if source := u.pv.Spec.CSI; source != nil {
		id = source.VolumeHandle
	}
	return u.recorder.Write(id, u.claim.Name)
}

func (u *user) retain() error { return u.setPolicy(corev1.PersistentVolumeReclaimRetain) }

func (u *user) setDelete() error { return u.setPolicy(corev1.PersistentVolumeReclaimDelete) }

// setPolicy may find the PV gone, if an earlier try was applied and its answer lost.
func (u *user) setPolicy(policy corev1.PersistentVolumeReclaimPolicy) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"persistentVolumeReclaimPolicy":%q}}`, policy))
	return u.keepTrying(func(api client.Client) error { return client.IgnoreNotFound(api.Patch(u.ctx, u.pv, patch)) })
}

func (u *user) waitAWhile() error {
	time.Sleep(u.deleteAfter)
	return nil
}

func (u *user) deleteClaim() error { return u.delete(u.claim) }

func (u *user) deletePV() error { return u.delete(u.pv) }
