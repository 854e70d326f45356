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
	"k8s.io/client-go/tools/pager"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

type intent = ledgerv1.VolumeProvisioningIntent

// survey is the ledger beside the claims and PersistentVolumes as they are,
// since an intent's status is only as fresh as its sidecar.
type survey struct {
	now   time.Time
	noCRD bool
	// records are ordered by name.
	records []record
	// volumes are the PersistentVolumes of CSI drivers.
	volumes []*corev1.PersistentVolume

	claims       map[types.NamespacedName]*corev1.PersistentVolumeClaim
	pvByName     map[string]*corev1.PersistentVolume
	pvsByKey     map[string][]*corev1.PersistentVolume
	recordsByKey map[string][]record
	// These find the records of pv/NAME and of pvc/NAME.
	recordsByPV, recordsByClaim map[string][]record
}

// survey reads claims after intents and PersistentVolumes last, so that nothing
// looks lost merely because it came into being between two lists.
func (c *cluster) survey(ctx context.Context) (*survey, error) {
	intents, err := listAll[*intent](ctx, "intents", c.intents.List)
	noCRD := apierrors.IsNotFound(err)
	if err != nil && !noCRD {
		return nil, err
	}
	core := c.kube.CoreV1()
	claims, err := listAll[*corev1.PersistentVolumeClaim](ctx, "claims", core.PersistentVolumeClaims(metav1.NamespaceAll).List)
	if err != nil {
		return nil, err
	}
	volumes, err := listAll[*corev1.PersistentVolume](ctx, "PersistentVolumes", core.PersistentVolumes().List)
	if err != nil {
		return nil, err
	}
	found := newSurvey(time.Now(), intents, claims, volumes)
	found.noCRD = noCRD
	return found, nil
}

type apiObject interface {
	metav1.Object
	runtime.Object
}

// listAll trims each item as it comes, so that only one page is in memory whole.
func listAll[Item apiObject, List runtime.Object](ctx context.Context, what string, list func(context.Context, metav1.ListOptions) (List, error)) ([]Item, error) {
	var items []Item
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		trim(item.(Item))
		items = append(items, item.(Item))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", what, err)
	}
	return items, nil
}

// trim drops what can be large and no command reads. Intents stay whole, for eject to save.
func trim(object apiObject) {
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		keepAnnotations(&o.ObjectMeta, ledgerv1.SourceAnnotation, volumehelpers.AnnStorageProvisioner)
	case *corev1.PersistentVolume:
		keepAnnotations(&o.ObjectMeta, pvspec.ProvisionedByAnnotation)
		if o.Spec.CSI != nil {
			o.Spec.CSI.VolumeAttributes = nil
		}
	}
	object.SetManagedFields(nil)
}

// keepAnnotations makes a new map, since one that had many keys never shrinks.
func keepAnnotations(meta *metav1.ObjectMeta, keys ...string) {
	all := meta.Annotations
	meta.Annotations = nil
	for _, key := range keys {
		if value, ok := all[key]; ok {
			metav1.SetMetaDataAnnotation(meta, key, value)
		}
	}
}

func newSurvey(now time.Time, intents []*intent, claims []*corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume) *survey {
	s := &survey{
		now:            now,
		claims:         map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		pvByName:       map[string]*corev1.PersistentVolume{},
		pvsByKey:       map[string][]*corev1.PersistentVolume{},
		recordsByKey:   map[string][]record{},
		recordsByPV:    map[string][]record{},
		recordsByClaim: map[string][]record{},
	}
	for _, claim := range claims {
		s.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, pv := range slices.DeleteFunc(volumes, pvspec.IsStandIn) {
		s.pvByName[pv.Name] = pv
		if id := volumeid.Of(pv); id.Driver != "" {
			s.volumes = append(s.volumes, pv)
			s.pvsByKey[id.Key()] = append(s.pvsByKey[id.Key()], pv)
		}
	}
	slices.SortFunc(intents, func(a, b *intent) int { return strings.Compare(a.Name, b.Name) })
	for _, in := range intents {
		r := s.observe(in)
		index := func(by map[string][]record, key string) {
			// All intents with no handle would otherwise be searched for each PersistentVolume with none.
			if key != "" {
				by[key] = append(by[key], r)
			}
		}
		s.records = append(s.records, r)
		index(s.recordsByKey, r.id().Key())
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

func (s *survey) observe(in *intent) record {
	r := record{intent: in, pv: s.pvOf(in)}
	ref := r.lastClaim()
	if ref == nil || s.claim(ref.Namespace, ref.Name) == nil {
		return r
	}
	claim, pvName := s.claim(ref.Namespace, ref.Name), standing.PVName(in)
	if claim.UID == cmp.Or(ref.UID, claim.UID) {
		r.claim = claim
	}
	// A superseded request shares its name with the one that replaced it.
	r.stranded = (in.Spec.Published != nil || standing.Open(in)) && claim.Spec.VolumeName == pvName && s.pvByName[pvName] == nil
	return r
}

func (s *survey) claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return s.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (s *survey) pvOf(in *intent) *corev1.PersistentVolume {
	spec := in.Spec
	if spec.VolumeHandle == "" {
		// The PersistentVolume is written before the handle. A superseded request shares
		// its name with the one that replaced it, and so has no right to it.
		pv := s.pvByName[spec.VolumeName]
		if pv == nil || !standing.Open(in) || volumeid.Of(pv).Driver != spec.Driver || in.Status.Reason == ledgerv1.ReasonNameTaken {
			return nil
		}
		return pv
	}
	want := pvspec.ID(&spec)
	// Of several PersistentVolumes on one handle, the intent's own comes first.
	if spec.Published != nil {
		if pv := s.pvByName[spec.Published.Name]; pv != nil && want.Same(volumeid.Of(pv)) {
			return pv
		}
	}
	return s.holder(want)
}

// holder returns a PersistentVolume of a volume, or nil.
func (s *survey) holder(id volumeid.ID) *corev1.PersistentVolume {
	for _, pv := range s.pvsByKey[id.Key()] {
		if id.Same(volumeid.Of(pv)) {
			return pv
		}
	}
	return nil
}

func (s *survey) intentsOf(id volumeid.ID) []record {
	return slices.DeleteFunc(slices.Clone(s.recordsByKey[id.Key()]), func(r record) bool { return !id.Same(r.id()) })
}

// unrecorded reports a dynamically provisioned volume that no intent follows.
// One that is about to be deleted is not adopted, and does not count.
func (s *survey) unrecorded(pv *corev1.PersistentVolume) bool {
	return pv.Annotations[pvspec.ProvisionedByAnnotation] != "" && len(s.intentsOf(volumeid.Of(pv))) == 0 && !awaitsDeletion(pv)
}

// released includes the phase Failed, which follows it when reclaiming goes wrong.
func released(pv *corev1.PersistentVolume) bool {
	return pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed
}

func awaitsDeletion(pv *corev1.PersistentVolume) bool {
	return released(pv) && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// knows reports whether any intent or PersistentVolume names the driver.
func (s *survey) knows(driver string) bool {
	return slices.ContainsFunc(s.records, func(r record) bool { return r.Spec.Driver == driver }) ||
		slices.ContainsFunc(s.volumes, func(pv *corev1.PersistentVolume) bool { return volumeid.Of(pv).Driver == driver })
}
