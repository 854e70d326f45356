package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

type intent = ledgerv1.VolumeProvisioningIntent

// survey is the ledger beside the claims and PersistentVolumes as they are,
// since an intent's status is only as fresh as its sidecar.
type survey struct {
	standing.Snapshot
	noCRD bool
	// forbidden has the errors of the reads that most commands can do without.
	forbidden []error
	// records are those of intents, ordered by name, and unfollowed those of PersistentVolumes that have none.
	records, unfollowed []record

	claims       map[types.NamespacedName]*corev1.PersistentVolumeClaim
	pvByName     map[string]*corev1.PersistentVolume
	recordsByKey map[string][]record
	// These find the records of pv/NAME, and of a claim's NAMESPACE/NAME.
	recordsByPV, recordsByClaim map[string][]record
}

// survey reads claims after intents, and PersistentVolumes after those, so that nothing
// looks lost merely because it came into being between two lists.
func (c *cluster) survey(ctx context.Context) (s *survey, err error) {
	s = &survey{claims: map[types.NamespacedName]*corev1.PersistentVolumeClaim{}}
	s.Intents, err = listAll[*intent](ctx, "intents", c.intents.List)
	if s.noCRD = apierrors.IsNotFound(err); err != nil && !s.noCRD {
		return nil, err
	}
	core := c.kube.CoreV1()
	s.Claims, err = listAs(ctx, "claims", core.PersistentVolumeClaims(metav1.NamespaceAll).List, func(claim *corev1.PersistentVolumeClaim) *standing.NamedClaim {
		named := standing.NameClaim(claim)
		s.claims[named.Key] = trimClaim(claim)
		return named
	})
	if err != nil {
		return nil, err
	}
	if s.PVs, err = listAs(ctx, "PersistentVolumes", core.PersistentVolumes().List, standing.TrimPV); err != nil {
		return nil, err
	}
	if err := c.surveyRest(ctx, s); err != nil {
		return nil, err
	}
	s.Now = time.Now()
	return s.judged(), nil
}

// surveyRest reads what a role that was written for an earlier release does not allow.
func (c *cluster) surveyRest(ctx context.Context, s *survey) error {
	var errs [3]error
	s.Classes, errs[0] = c.listClasses(ctx)
	s.Pauses, errs[1] = listAll[*ledgerv1.DeletionPause](ctx, "DeletionPauses", c.pauses.List)
	if slices.ContainsFunc(s.Intents, func(in *intent) bool { return in.Spec.Node != "" }) {
		var names []string
		if names, errs[2] = listAs(ctx, "nodes", c.kube.CoreV1().Nodes().List, (*corev1.Node).GetName); errs[2] == nil {
			s.Nodes = sets.New(names...)
		}
	}
	for _, err := range errs {
		if apierrors.IsForbidden(err) {
			s.forbidden = append(s.forbidden, err)
		} else if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// complete is for commands that must know of every delay and pause.
func (s *survey) complete() error {
	if len(s.forbidden) > 0 {
		return fmt.Errorf("cannot tell which volumes wait, so nothing was changed; the chart's role volume-ledger-viewer has the right: %w", s.forbidden[0])
	}
	return nil
}

type apiObject interface {
	metav1.Object
	runtime.Object
}

func listAll[Item apiObject, List runtime.Object](ctx context.Context, what string, list func(context.Context, metav1.ListOptions) (List, error)) ([]Item, error) {
	return listAs(ctx, what, list, func(item Item) Item {
		item.SetManagedFields(nil)
		return item
	})
}

// listAs reduces each item as it comes, so that only one page is in memory whole.
func listAs[Item apiObject, List runtime.Object, Kept any](ctx context.Context, what string, list func(context.Context, metav1.ListOptions) (List, error), keep func(Item) Kept) ([]Kept, error) {
	var items []Kept
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		items = append(items, keep(item.(Item)))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", what, err)
	}
	return items, nil
}

// trimClaim drops what can be large and no command reads. The annotations are a new
// map, since one that had many keys never shrinks.
func trimClaim(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	all := claim.Annotations
	claim.Annotations, claim.ManagedFields = nil, nil
	for _, key := range []string{ledgerv1.SourceAnnotation, ledgerv1.DeletionDelayAnnotation, volumehelpers.AnnStorageProvisioner} {
		if value, ok := all[key]; ok {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
		}
	}
	return claim
}

// judged makes the records of what has been read.
func (s *survey) judged() *survey {
	s.pvByName, s.recordsByKey, s.recordsByPV, s.recordsByClaim = map[string]*corev1.PersistentVolume{}, map[string][]record{}, map[string][]record{}, map[string][]record{}
	for _, pv := range s.PVs {
		s.pvByName[pv.Name] = pv
	}
	slices.SortFunc(s.Intents, func(a, b *intent) int { return strings.Compare(a.Name, b.Name) })
	for volume := range s.Volumes() {
		r := newRecord(volume)
		index := func(by map[string][]record, key string) {
			if key != "" {
				by[key] = append(by[key], r)
			}
		}
		if index(s.recordsByKey, r.id().Key()); !volume.HasIntent() {
			s.unfollowed = append(s.unfollowed, r)
			continue
		}
		s.records = append(s.records, r)
		index(s.recordsByClaim, r.claimName())
		if r.pv != nil {
			index(s.recordsByPV, r.pv.Name)
		}
		if was := r.Spec.Published; was != nil && (r.pv == nil || r.pv.Name != was.Name) {
			index(s.recordsByPV, was.Name)
		}
	}
	return s
}

// volumes are the records of all intents, and of the PersistentVolumes that have none, of one driver or all.
func (s *survey) volumes(driver string) []record {
	return slices.DeleteFunc(slices.Concat(s.records, s.unfollowed), func(r record) bool { return r.Spec.Driver != cmp.Or(driver, r.Spec.Driver) })
}

// pausesOf are those that cover a driver, or any.
func (s *survey) pausesOf(driver string) []*ledgerv1.DeletionPause {
	names := ledgerv1.PauseNames(driver)
	return slices.DeleteFunc(slices.Clone(s.Pauses), func(pause *ledgerv1.DeletionPause) bool {
		return driver != "" && !slices.Contains(names, pause.Name)
	})
}

func (s *survey) claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return s.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

// recordsOf includes those of PersistentVolumes that have no intent.
func (s *survey) recordsOf(id volumeid.ID) []record {
	return slices.DeleteFunc(slices.Clone(s.recordsByKey[id.Key()]), func(r record) bool { return !id.Same(r.id()) })
}
