package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// answerTimeout is how long an unanswered request delays the report of untracked
// volumes. Without a limit, one claim that always fails would stop the audit.
const answerTimeout = time.Hour

// inventory is what the cluster records about a driver's volumes at one time.
type inventory struct {
	driver, node string
	// named has the key of each handle that a PV or an intent has.
	named sets.Set[string]
	// expected are the PVs whose volume should exist.
	expected map[types.UID]expectedVolume
	// unanswered are the requests that may have created a volume whose handle is not known yet.
	unanswered []unansweredRequest
	// untracked counts the driver's Untracked intents, and untrackedHere this node's.
	untracked, untrackedHere int
}

type expectedVolume struct {
	pv          *corev1.PersistentVolume
	handle, key string
}

type unansweredRequest struct {
	recordedAt time.Time
	inFlight   bool
}

func (a *auditor) newInventory() *inventory {
	return &inventory{driver: a.driverName, node: a.Node, named: sets.New[string](), expected: map[types.UID]expectedVolume{}}
}

func (a *auditor) cachedInventory(ctx context.Context) (*inventory, error) {
	var intents v1alpha1.VolumeProvisioningIntentList
	if err := a.cached.List(ctx, &intents, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing cached intents: %w", err)
	}
	var pvs corev1.PersistentVolumeList
	if err := a.cached.List(ctx, &pvs, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing cached PersistentVolumes: %w", err)
	}
	all := a.newInventory()
	all.addIntents(intents.Items, a.Driver.Busy)
	all.addPVs(pvs.Items)
	return all, nil
}

// liveInventory reads intents first, because a volume has an intent before it has a PV.
func (a *auditor) liveInventory(ctx context.Context) (*inventory, error) {
	all := a.newInventory()
	err := cluster.EachPage(ctx, a.Live, &v1alpha1.VolumeProvisioningIntentList{},
		func(page *v1alpha1.VolumeProvisioningIntentList) { all.addIntents(page.Items, a.Driver.Busy) },
		client.MatchingFields{v1alpha1.FieldDriver: all.driver})
	if err != nil {
		return nil, fmt.Errorf("listing intents: %w", err)
	}
	err = cluster.EachPage(ctx, a.Live, &corev1.PersistentVolumeList{},
		func(page *corev1.PersistentVolumeList) { all.addPVs(page.Items) })
	if err != nil {
		return nil, fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return all, nil
}

func (all *inventory) addIntents(intents []v1alpha1.VolumeProvisioningIntent, inFlight func(volumeName string) bool) {
	for i := range intents {
		spec, stage := &intents[i].Spec, standing.StageOf(&intents[i])
		if stage.HasHandle() {
			all.named.Insert(pvspec.ID(spec).Key())
		} else if spec.Origin == v1alpha1.OriginProvisioned && intents[i].Status.Reason != v1alpha1.ReasonUnresolved {
			all.unanswered = append(all.unanswered, unansweredRequest{spec.RecordedAt.Time, inFlight(spec.VolumeName)})
		}
		if spec.Origin == v1alpha1.OriginAudit && !stage.HadPV() {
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

// mayBeCreating reports whether a volume that was first listed at the given time could belong
// to an unanswered CreateVolume call. ListVolumes gives no names, so only the time can tell.
func (all *inventory) mayBeCreating(firstListed, now time.Time) bool {
	return slices.ContainsFunc(all.unanswered, func(r unansweredRequest) bool {
		return r.recordedAt.Before(firstListed) && (now.Sub(r.recordedAt) < answerTimeout || r.inFlight)
	})
}
