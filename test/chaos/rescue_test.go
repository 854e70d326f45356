package chaos

import (
	"time"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func (u *user) block() error {
	u.blocked.Store(u.claim.Name, true)
	return nil
}

func (u *user) unblock() error {
	u.blocked.Delete(u.claim.Name)
	return nil
}

// findVolume waits until the claim's intent shows a handle, and looks that up on the backend.
func (u *user) findVolume() (err error) {
	var handle string
	if err := u.await(func() bool {
		if intent := u.intent(); intent != nil {
			handle = intent.Spec.VolumeHandle
		}
		return handle != ""
	}); err != nil {
		return err
	}
	u.volume, err = u.world.Driver.Volume(handle)
	return err
}

// mount binds the claim to a PV that is made by hand for u.volume, and writes.
func (u *user) mount(source harness.PVSource) error {
	if err := u.store(u.world.PVReservedFor(u.claim, u.claim.Name, source(u.world, u.volume))); err != nil {
		return err
	}
	return u.bind()
}

func (u *user) bindByHand() error { return u.mount(harness.ViaHostPath) }

// useThroughStaticPV uses the stuck claim's volume through a static PV and another claim, and drops both.
func (u *user) useThroughStaticPV() error {
	guest := u.another("guest-of-" + u.claim.Name)
	guest.volume, guest.claim.Spec.VolumeName = u.volume, u.world.Name(guest.claim.Name)
	mount := func(guest *user) error { return guest.mount(harness.ViaHandle) }
	if err := guest.do((*user).create, mount); err != nil {
		return err
	}
	// No program could know of a PV that came and went while none ran. So it stays until the intent
	// shows it, or for longer than any outage lasts.
	deadline := time.Now().Add(harness.Timeout * 2 / 3)
	if err := u.await(func() bool {
		intent := u.intent()
		return intent != nil && (intent.Spec.Published != nil || intent.Spec.HeldAs != "") || time.Now().After(deadline)
	}); err != nil {
		return err
	}
	return guest.do((*user).deleteClaim, (*user).deletePV)
}

// useSharedFolder takes the class whose volumes share a folder, and has a neighbour's data put there.
func (u *user) useSharedFolder() error {
	u.claim.Spec.StorageClassName = &u.shared.Name
	return u.another("neighbour-of-" + u.claim.Name).do(inUse...)
}
