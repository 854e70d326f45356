package volumes

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// The checks in this file say whether a volume can take an order. The commands that give orders refuse with their
// errors, and explain suggests only the commands that pass them. The sidecar checks again before it acts.

// CheckDelete says why a volume cannot be deleted. The handle is the value of --handle.
func (c *Cluster) CheckDelete(v Volume, handle string) error {
	switch err := c.checkUnused(v, handle); {
	case err != nil:
		return err
	case v.Facts.ClaimNamesLostPV():
		return fmt.Errorf("claim %s still names the volume, and a pod may be using it; `restore` gives it back, or delete the claim first", v.ClaimName())
	case v.Spec.Hold:
		return errors.New("an operator holds it; `release` it first")
	case v.Facts.PauseBlocksOrder():
		return errors.New("deletions are paused, and by the time they resume, another volume may be sharing this one's data; order it after `resume`")
	case !v.Released() && v.needsHandle() && cmp.Or(handle, v.OrderedHandle()) == "":
		return fmt.Errorf("its handle is unknown, and asking the driver could name a volume that is in use; look for %q on the backend and pass --handle, or `forget` it", v.Spec.VolumeName)
	default:
		return nil
	}
}

// needsHandle reports whether the operator must supply the handle. The sidecar does not repeat such an intent's
// CreateVolume call even on an order, because the driver could return a volume that is or was in use.
func (v Volume) needsHandle() bool {
	return !v.Stage().HasHandle() && (v.Facts.HeldFor(ledgerv1.ReasonPossibleDuplicate) || v.Facts.HeldFor(ledgerv1.ReasonPersistentVolumeLost))
}

// OrderedHandle is the handle that an open Delete order supplies, if any.
func (v Volume) OrderedHandle() string {
	if standing.Ordered(v.Intent, ledgerv1.ActionDelete) {
		return v.Spec.Order.VolumeHandle
	}
	return ""
}

// CheckRetry says why a volume has no call that may be tried again.
func (v Volume) CheckRetry() error {
	switch doubt := v.Facts.DataHold(); {
	case v.Reason == ledgerv1.ReasonNodeGone:
		return fmt.Errorf("node %s is gone, and only its sidecar could make the call", v.Spec.Node)
	case standing.OpenOrder(v.Intent) != nil:
		return nil
	case v.FollowsPV() || v.InUseOrRetained() || v.Reason == ledgerv1.ReasonPersistentVolumeGone:
		return errors.New("it has no call to try again")
	case v.RetriesDelete() || v.Claimed():
		return nil
	case v.Stage().HasHandle():
		return errors.New("its handle is known, so it has no call to try again; use `delete`, `restore` or `forget`")
	case doubt != "" && doubt != ledgerv1.ReasonUnresolved:
		return fmt.Errorf("CreateVolume is not repeated for an orphan held as %s, since that could affect a volume in use; use `delete`, `restore` or `forget`", doubt)
	default:
		return nil
	}
}

// RetriesDelete reports whether the call that the sidecar keeps trying is DeleteVolume.
func (v Volume) RetriesDelete() bool {
	return v.Stage().Deleting() && !v.HasHold() || v.Reason == ledgerv1.ReasonDeleteFailed
}

// CheckRestore returns the PersistentVolume that the sidecar would write for a Restore order, or says why the volume
// cannot be restored.
func (c *Cluster) CheckRestore(v Volume, order ledgerv1.Order) (*corev1.PersistentVolume, error) {
	if err := c.checkRestorable(v, order); err != nil {
		return nil, err
	}
	pv, err := expectedPV(v, order)
	if err != nil {
		return nil, err
	}
	claim := pv.Spec.ClaimRef.Namespace + "/" + pv.Spec.ClaimRef.Name
	for _, other := range c.byClaim[claim] {
		if other.FollowsPV() && (other.Reason == ledgerv1.ReasonReserved || other.Reason == ledgerv1.ReasonRestoring) && other.Name != v.Name {
			return nil, fmt.Errorf("PersistentVolume %s is reserved for claim %s already; give this one another claim with --claim", other.PV.Name, claim)
		}
	}
	return pv, nil
}

func (c *Cluster) checkRestorable(v Volume, order ledgerv1.Order) error {
	switch {
	case v.Stage().Deleting():
		return errors.New("it is too late: the sidecar has begun to delete the volume")
	case v.PV != nil && !v.Released():
		return fmt.Errorf("its volume has PersistentVolume %s already", v.PV.Name)
	case v.Released() && (order.SecretRef != nil || !equality.Semantic.DeepEqual(*order.Restore, ledgerv1.Restore{Claim: order.Restore.Claim})):
		return errors.New("a Released PersistentVolume is restored as it is; leave out the flags that describe a volume, except --claim")
	}
	if err := c.checkUnused(v, order.VolumeHandle); err != nil || v.Released() {
		return err
	}
	if c.pvByName[v.Name] != nil {
		return errors.New("a PersistentVolume of another volume has the intent's name; write this volume's PersistentVolume by hand")
	}
	if missing := v.MissingRestoreFlags(order.VolumeHandle, *order.Restore); missing != "" {
		return errors.New("the intent lacks details of the volume, and a wrong guess could damage it; pass" + missing)
	}
	return nil
}

// MissingRestoreFlags returns the flags that a restore needs besides those given, each with a space before it.
func (v Volume) MissingRestoreFlags(handle string, restore ledgerv1.Restore) (flags string) {
	if !v.Stage().HasHandle() && handle == "" {
		flags += " --handle HANDLE"
	}
	if pvspec.Last(&v.Spec).Template == nil && restore.VolumeMode == "" {
		flags += " --volume-mode MODE"
	}
	if v.Spec.Size.Sign() <= 0 && restore.Size == nil {
		flags += " --size SIZE"
	}
	return flags
}

// expectedPV is the PersistentVolume that the sidecar would write for the order.
func expectedPV(v Volume, order ledgerv1.Order) (*corev1.PersistentVolume, error) {
	ordered := v.DeepCopy()
	ordered.Spec.Order, ordered.Spec.VolumeHandle = &order, cmp.Or(v.Spec.VolumeHandle, order.VolumeHandle)
	if v.Released() {
		ordered.Spec.Current = &ledgerv1.Current{Claim: v.LastClaim()}
		pv := pvspec.Reserved(v.PV.PersistentVolume, ordered)
		if v.PV.Terminating() {
			pv.Name = v.Name // The sidecar creates a new one.
		}
		return pv, nil
	}
	pv, err := pvspec.Restored(ordered, "")
	if err == nil && order.Restore.FSType != "" && *pv.Spec.VolumeMode == corev1.PersistentVolumeBlock {
		return nil, errors.New("a Block volume has no file system; leave --fs-type out")
	}
	return pv, err
}

// checkUnused refuses a volume that a claim, a PersistentVolume or another intent still has, or that no sidecar can
// reach.
func (c *Cluster) checkUnused(v Volume, handle string) error {
	switch {
	case v.Reason == ledgerv1.ReasonNodeGone:
		return fmt.Errorf("node %s is gone, and only its sidecar could reach the volume; `explain` says how to delete the intent", v.Spec.Node)
	case len(v.Facts.PVs) > 1:
		return fmt.Errorf("PersistentVolumes %s and %s both name its volume; set the one that is not wanted to Retain, and delete it", v.Facts.PVs[0].Name, v.Facts.PVs[1].Name)
	case v.PV != nil && !v.Released():
		return errors.New(explainPVInTheWay(v))
	case v.Claimed():
		return fmt.Errorf("claim %s still waits for this volume; delete the claim if the volume is not wanted", v.ClaimName())
	case v.Reason == ledgerv1.ReasonPersistentVolumeGone:
		return errors.New("its PersistentVolume is gone, but no sidecar has recorded that yet; `doctor` says whether one runs")
	case handle == "" || handle == v.ID().Handle:
		return nil
	case v.ID().Handle != "":
		return fmt.Errorf("its volume is %s, not %s; leave --handle out", v.ID().Handle, handle)
	}
	for _, other := range c.withID(pvspec.IDWith(&v.Spec, handle)) {
		if other.PV != nil {
			return fmt.Errorf("%s is the volume of PersistentVolume %s; check the handle", handle, other.PV.Name)
		} else if other.Reason != ledgerv1.ReasonUntracked {
			return fmt.Errorf("%s is the volume of intent %s; check the handle", handle, other.Name)
		}
	}
	return nil
}

// explainPVInTheWay says what to do before a volume can be deleted whose PersistentVolume is not Released.
func explainPVInTheWay(v Volume) string {
	claim := v.LastClaim()
	if !v.FollowsPV() || v.Unused() || claim == nil {
		return fmt.Sprintf("PersistentVolume %s names its volume; if that is not wanted, run `kubectl delete pv %[1]s`, and then this command again", v.PV.Name)
	}
	message := fmt.Sprintf("PersistentVolume %s names its volume, and is bound to claim %s; to delete the volume, run `kubectl delete pvc %s -n %s`", v.PV.Name, ClaimName(claim), claim.Name, claim.Namespace)
	if v.PV.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete || v.Facts.Delay() != (ledgerv1.Delay{}) {
		message += ", and then this command again"
	}
	return message
}
