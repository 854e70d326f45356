package standing

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Snapshot is a whole cluster, as the exporter and the plugin read it.
type Snapshot struct {
	Now     time.Time
	Intents []*Intent
	PVs     []*corev1.PersistentVolume
	Claims  []*ClaimSummary
	Classes []*storagev1.StorageClass
	Pauses  []*v1alpha1.DeletionPause
	// Nodes is nil if they were not read.
	Nodes sets.Set[string]
}

// TrimPV returns a copy with what a snapshot needs of a PV, and nothing that can be large.
func TrimPV(object *corev1.PersistentVolume) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: object.Name, UID: object.UID, Finalizers: object.Finalizers,
			CreationTimestamp: object.CreationTimestamp, DeletionTimestamp: object.DeletionTimestamp,
		},
		Spec:   object.Spec,
		Status: corev1.PersistentVolumeStatus{Phase: object.Status.Phase, LastPhaseTransitionTime: object.Status.LastPhaseTransitionTime},
	}
	pv.Spec.StorageClassName, pv.Spec.NodeAffinity, pv.Spec.MountOptions = volumehelpers.GetPersistentVolumeClass(object), nil, nil
	if ref := object.Spec.ClaimRef; ref != nil {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
	}
	if source := object.Spec.CSI; source != nil {
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: source.Driver, VolumeHandle: source.VolumeHandle}
	} else {
		pv.Labels, pv.Spec.NodeAffinity = object.Labels, object.Spec.NodeAffinity // An in-tree volume's ID can have its zone.
	}
	if pvspec.IsStandIn(object) {
		pv.Labels = object.Labels
	}
	for _, key := range []string{pvspec.ProvisionedByAnnotation, v1alpha1.DeletionDelayAnnotation} {
		if value, found := object.Annotations[key]; found {
			metav1.SetMetaDataAnnotation(&pv.ObjectMeta, key, value)
		}
	}
	return pv
}

// Volume is one volume of a snapshot, judged.
type Volume struct {
	Facts
	State
}

// HasIntent is false for a PV that no intent follows. Its facts have a placeholder.
func (v *Volume) HasIntent() bool { return v.Intent.UID != "" }

// Pause returns the oldest pause that stops a driver's deletions, or nil.
func (s Snapshot) Pause(driver string) (oldest *v1alpha1.DeletionPause) {
	for _, pause := range s.Pauses {
		if slices.Contains(v1alpha1.PauseNames(driver), pause.Name) && (oldest == nil || pause.CreationTimestamp.Before(&oldest.CreationTimestamp)) {
			oldest = pause
		}
	}
	return oldest
}

// Volumes judges each intent, in order, and then each CSI driver's PV that has none.
func (s Snapshot) Volumes() iter.Seq[*Volume] {
	return func(yield func(*Volume) bool) {
		index := s.index()
		for _, intent := range s.Intents {
			f := index.facts(intent)
			if pv := f.CurrentPV(); pv != nil {
				index.pvs[pv.Name].served = true
			}
			if !yield(&Volume{f, f.Evaluate()}) {
				return
			}
		}
		for _, object := range s.PVs {
			pv, known := index.pvs[object.Name]
			if !known || pv.id.Driver == "" || pv.served {
				continue
			}
			// A second PV of a volume counts only if it asks for the volume's deletion.
			if f := index.facts(placeholderIntent(pv)); (len(f.OtherIntents) == 0 || pv.ReleasedUnderDelete()) && !yield(&Volume{f, f.Evaluate()}) {
				return
			}
		}
	}
}

// placeholderIntent has what Evaluate needs of the intent that would adopt a PV.
func placeholderIntent(pv *indexedPV) *Intent {
	spec := v1alpha1.IntentSpec{
		Driver: pv.id.Driver, Origin: v1alpha1.OriginAdopted, VolumeName: pv.Name, VolumeHandle: pv.id.Handle,
		Class: &v1alpha1.ClassReference{Name: volumehelpers.GetPersistentVolumeClass(pv.PersistentVolume)},
		Size:  *pv.Spec.Capacity.Storage(), Published: &v1alpha1.Publication{Name: pv.Name, UID: pv.UID},
	}
	if pv.id.InTree {
		spec.Template = &v1alpha1.Template{InTreePlugin: pv.id.Driver} // Only that there is one matters.
	}
	return &Intent{ObjectMeta: metav1.ObjectMeta{Name: pv.Name}, Spec: spec}
}

type indexedPV struct {
	PV
	id volumeid.ID
	// served means that an intent follows it.
	served bool
}

type index struct {
	Snapshot
	claims       map[types.NamespacedName]*ClaimSummary
	classes      map[string]*classpolicy.Terms
	pvs          map[string]*indexedPV
	pvsByKey     map[string][]*indexedPV
	intentsByKey map[string][]*Intent
}

// unknownFlags are those under which the fewest classes share data. A sidecar that
// has others stores its verdict.
var unknownFlags = classpolicy.Flags{ExtraCreateMetadata: true, VolumeNamePrefix: "pvc", VolumeNameUUIDLength: -1}

func (s Snapshot) index() index {
	x := index{
		Snapshot: s, claims: make(map[types.NamespacedName]*ClaimSummary, len(s.Claims)), classes: map[string]*classpolicy.Terms{},
		pvs: make(map[string]*indexedPV, len(s.PVs)), pvsByKey: make(map[string][]*indexedPV, len(s.PVs)), intentsByKey: make(map[string][]*Intent, len(s.Intents)),
	}
	for _, claim := range s.Claims {
		x.claims[claim.Key] = claim
	}
	for _, class := range s.Classes {
		x.classes[class.Name] = new(classpolicy.Of(classpolicy.DriverOf(class), class, nil, unknownFlags))
	}
	for _, object := range s.PVs {
		if pvspec.IsStandIn(object) {
			continue
		}
		pv := &indexedPV{PV: PV{PersistentVolume: object, Delay: classpolicy.DelayOf(object.Annotations)}, id: volumeid.Of(object)}
		maker, dynamic := object.Annotations[pvspec.ProvisionedByAnnotation]
		pv.Owned, pv.Dynamic = pv.id.InTree || cmp.Or(maker, pv.id.Driver) == pv.id.Driver, dynamic
		if class := x.classes[volumehelpers.GetPersistentVolumeClass(object)]; class != nil {
			pv.Delay = classpolicy.Longest(pv.Delay, class.Delay)
		}
		x.pvs[pv.Name] = pv
		if key := pv.id.Key(); key != "" {
			x.pvsByKey[key] = append(x.pvsByKey[key], pv)
		}
	}
	for _, intent := range s.Intents {
		if key := pvspec.ID(&intent.Spec).Key(); key != "" {
			x.intentsByKey[key] = append(x.intentsByKey[key], intent)
		}
	}
	return x
}

func (x index) facts(intent *Intent) Facts {
	spec := &intent.Spec
	id, last := pvspec.ID(spec), pvspec.Last(spec)
	f := Facts{
		Now: x.Now, Intent: intent, Sidecar: Sidecar{Node: spec.Node}, Class: x.classes[last.StorageClassName],
		Paused: x.Pause(spec.Driver) != nil, NodeGone: spec.Node != "" && x.Nodes != nil && !x.Nodes.Has(spec.Node),
	}
	if last.Claim != nil {
		if claim := x.claims[types.NamespacedName{Namespace: last.Claim.Namespace, Name: last.Claim.Name}]; claim != nil {
			f.Claim = &claim.Claim
		}
	}
	if named := x.pvs[PVName(intent)]; named != nil {
		f.NamedPV = new(named.PV)
		f.NamedPV.OtherDriver = named.id.Driver != spec.Driver
	}
	for _, pv := range x.pvsByKey[id.Key()] {
		if id.Same(pv.id) {
			f.PVs = append(f.PVs, pv.PV)
		}
	}
	for _, other := range x.intentsByKey[id.Key()] {
		if other != intent && id.Same(pvspec.ID(&other.Spec)) {
			f.OtherIntents = append(f.OtherIntents, other)
		}
	}
	return f
}
