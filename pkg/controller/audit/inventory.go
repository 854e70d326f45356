package audit

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// patience is how long a request without an answer holds findings back. Without
// a limit, one claim that fails for ever would stop the audit.
const patience = time.Hour

// inventory is what the cluster says of a driver's volumes at one time.
type inventory struct {
	driver, node string
	// named has the key of each handle that a PV or an intent has.
	named sets.Set[string]
	// expected are the PVs whose volume should exist.
	expected map[types.UID]expectedVolume
	// open are the requests that may have made a volume, and may yet learn which.
	open []openRequest
	// untracked counts the driver's Untracked intents, and untrackedHere this node's.
	untracked, untrackedHere int
}

type expectedVolume struct {
	pv          *corev1.PersistentVolume
	handle, key string
}

type openRequest struct {
	volumeName string
	recordedAt time.Time
}

func newInventory(driver, node string) *inventory {
	return &inventory{driver: driver, node: node, named: sets.New[string](), expected: map[types.UID]expectedVolume{}}
}

func (all *inventory) addIntents(intents []v1alpha1.VolumeProvisioningIntent) {
	for i := range intents {
		spec := &intents[i].Spec
		if spec.VolumeHandle != "" {
			all.named.Insert(pvspec.ID(spec).Key())
		} else if spec.Origin == v1alpha1.OriginProvisioned && intents[i].Status.Reason != v1alpha1.ReasonUnresolved {
			all.open = append(all.open, openRequest{spec.VolumeName, spec.RecordedAt.Time})
		}
		if spec.Origin == v1alpha1.OriginAudit && spec.Published == nil {
			all.untracked++
			if spec.Node == all.node {
				all.untrackedHere++
			}
		}
	}
}

func (all *inventory) addPVs(pvs []corev1.PersistentVolume) {
	for i := range pvs {
		pv := &pvs[i]
		id := volumeid.Of(pv)
		if id.Driver != all.driver || id.Handle == "" || pvspec.IsStandIn(pv) {
			continue
		}
		key := id.Key()
		all.named.Insert(key)
		if pv.Status.Phase != corev1.VolumeReleased || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			all.expected[pv.UID] = expectedVolume{pv: pv, handle: id.Handle, key: key}
		}
	}
}

// mayBeCreating reports whether a volume first listed at the given time could be
// that of a CreateVolume call still unanswered. A listing has no names to tell by.
func (all *inventory) mayBeCreating(firstListed, now time.Time, busy func(volumeName string) bool) bool {
	return slices.ContainsFunc(all.open, func(r openRequest) bool {
		return r.recordedAt.Before(firstListed) && (now.Sub(r.recordedAt) < patience || busy(r.volumeName))
	})
}
