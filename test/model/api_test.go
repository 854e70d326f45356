package model

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

var (
	errOutdated    = errors.New("the object has changed or gone")
	errExists      = errors.New("the name is taken")
	errUnavailable = errors.New("the request or its reply was lost")
)

type intent = lifecycle.Intent

type claim struct {
	lifecycle.Claim
	name        string
	source      *v1alpha1.Source
	held        bool
	terminating bool
}

type pv struct {
	lifecycle.PV
	handle   string
	claim    v1alpha1.ClaimReference
	handMade bool
	// protected stands for kubernetes.io/pv-protection.
	protected bool
	// phaseAt and phaseStep say when the phase last changed.
	phaseAt   time.Time
	phaseStep int
}

type class struct {
	lifecycle.Terms
	// broken makes the driver refuse.
	broken bool
}

func (c *claim) GetName() string { return c.name }
func (p *pv) GetName() string    { return p.Name }
func (*class) GetName() string   { return className }

type object interface {
	comparable
	GetName() string
}

// list is the objects of a kind at one moment, by name. No object is changed in
// place, so for all but intents the pointer serves as the resource version.
type list[T object] []T

func (l list[T]) get(name string) (found T) {
	if i := slices.IndexFunc(l, func(o T) bool { return o.GetName() == name }); i >= 0 {
		found = l[i]
	}
	return found
}

func (l list[T]) where(keep func(T) bool) (kept list[T]) {
	for _, o := range l {
		if keep(o) {
			kept = append(kept, o)
		}
	}
	return kept
}

// store keeps every version of a kind, for the caches to follow.
type store[T object] struct{ history []list[T] }

func (s *store[T]) at(version int) list[T] {
	if version == 0 {
		return nil
	}
	return s.history[version-1]
}

func (s *store[T]) all() list[T]      { return s.at(len(s.history)) }
func (s *store[T]) get(name string) T { return s.all().get(name) }

func (s *store[T]) remove(name string) {
	s.history = append(s.history, s.all().where(func(o T) bool { return o.GetName() != name }))
}

func (s *store[T]) put(o T) {
	s.remove(o.GetName())
	next := append(s.all(), o)
	slices.SortFunc(next, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	s.history[len(s.history)-1] = next
}

// cache lags behind a store, and never goes back.
type cache[T object] struct {
	store   *store[T]
	version int
}

func (c *cache[T]) all() list[T]      { return c.store.at(c.version) }
func (c *cache[T]) get(name string) T { return c.all().get(name) }
func (c *cache[T]) advance(by int)    { c.version = min(c.version+by, len(c.store.history)) }

func (w *world) newUID() types.UID {
	w.serial++
	return types.UID(strconv.Itoa(w.serial))
}

// writes counts the changes to all objects.
func (w *world) writes() int {
	return len(w.intents.history) + len(w.claims.history) + len(w.pvs.history) + len(w.classes.history)
}

func (w *world) createIntent(name string, spec v1alpha1.IntentSpec, labels map[string]string) error {
	if w.intents.get(name) != nil {
		return errExists
	}
	spec.ClusterID = clusterID
	if spec.RecordedAt.IsZero() {
		spec.RecordedAt = metav1.NewMicroTime(w.now)
	}
	created := metav1.NewTime(w.now.Truncate(time.Second))
	w.storeIntent(&intent{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: w.newUID(), Generation: 1, CreationTimestamp: created, Labels: labels},
		Spec:       spec, Status: v1alpha1.IntentStatus{Phase: v1alpha1.PhasePending},
	})
	return nil
}

func (w *world) storeIntent(next *intent) *intent {
	next.ResourceVersion = fmt.Sprintf("%08d", len(w.intents.history))
	w.intents.put(next)
	if w.tracing {
		w.logf("    intent %s", describe(next))
	}
	return next
}

// updateIntent stores a spec or a status, if the intent is still the one seen.
func (w *world) updateIntent(seen *intent, spec *v1alpha1.IntentSpec, status *v1alpha1.IntentStatus) (*intent, error) {
	live := w.intents.get(seen.Name)
	if live == nil || live.ResourceVersion != seen.ResourceVersion {
		return nil, errOutdated
	}
	next := *live
	switch {
	case status != nil && !reflect.DeepEqual(*status, live.Status):
		next.Status = *status.DeepCopy()
	case spec != nil && !reflect.DeepEqual(*spec, live.Spec):
		if rule := brokenRule(&live.Spec, spec); rule != "" {
			w.violate("the CRD rejects a write", "%s: %s", seen.Name, rule)
		}
		next.Spec = *spec.DeepCopy()
		next.Generation++
	default:
		return live, nil
	}
	return w.storeIntent(&next), nil
}

func (w *world) deleteIntent(seen *intent) error {
	switch live := w.intents.get(seen.Name); {
	case live == nil:
	case live.ResourceVersion != seen.ResourceVersion:
		return errOutdated
	default:
		w.intents.remove(seen.Name)
		w.logf("    intent %s is gone", seen.Name)
	}
	return nil
}

// brokenRule mirrors the CRD's rules for an update.
func brokenRule(old, next *v1alpha1.IntentSpec) string {
	fixed := func(s v1alpha1.IntentSpec) v1alpha1.IntentSpec {
		return v1alpha1.IntentSpec{
			Driver: s.Driver, Origin: s.Origin, ClusterID: s.ClusterID, RecordedAt: s.RecordedAt, VolumeName: s.VolumeName,
			Node: s.Node, Claim: s.Claim, Class: s.Class, SelectedNode: s.SelectedNode, Source: s.Source,
			SecretRef: s.SecretRef, Template: s.Template, OrphanPolicy: s.OrphanPolicy, DataSharing: s.DataSharing,
		}
	}
	switch {
	case !reflect.DeepEqual(fixed(*old), fixed(*next)):
		return "an immutable field changed"
	case !reflect.DeepEqual(old.Request, next.Request) && (next.Request != nil || next.Published == nil):
		return "request is dropped only once published"
	case old.VolumeHandle != "" && (old.VolumeHandle != next.VolumeHandle || !reflect.DeepEqual(old.Volume, next.Volume)):
		return "volumeHandle and volume are written once"
	case next.Published == nil && (old.Published != nil || old.ReclaimPolicy != next.ReclaimPolicy):
		return "published is one-way, and reclaimPolicy changes only with it"
	case old.Discarded && (!next.Discarded || !reflect.DeepEqual(old.Published, next.Published)):
		return "discarded is one-way, and ends publishing"
	case old.InDoubt && !next.InDoubt && next.VolumeHandle == "":
		return "only a volumeHandle ends doubt"
	case old.HeldAs != "" && old.HeldAs != next.HeldAs:
		return "heldAs is written once"
	case next.VolumeHandle == "" && (next.Published != nil || next.Discarded):
		return "published and discarded need a volumeHandle"
	default:
		return ""
	}
}

func (w *world) createPV(p pv) (*pv, error) {
	if w.pvs.get(p.Name) != nil {
		return nil, errExists
	}
	p.UID, p.Created, p.Phase, p.Size, p.protected = w.newUID(), w.now.Truncate(time.Second), corev1.VolumePending, size, true
	w.factsOf(p.handle).hadPV = true
	w.editPV(&p, func(*pv) {})
	return w.pvs.get(p.Name), nil
}

func (w *world) editPV(old *pv, edit func(*pv)) {
	p := *old
	edit(&p)
	if p.Terminating && !p.Finalized && !p.protected {
		w.pvs.remove(p.Name)
		w.logf("    PV %s is gone", p.Name)
		w.notePVGone(&p)
		return
	}
	w.pvs.put(&p)
	w.logf("    PV %s uid=%s %.8s %s %s claim=%s dynamic=%t finalized=%t terminating=%t",
		p.Name, p.UID, p.handle, p.Policy, p.Phase, p.claim.UID, p.Dynamic, p.Finalized, p.Terminating)
}

func (w *world) editClaim(old *claim, edit func(*claim)) {
	c := *old
	edit(&c)
	if c.terminating && !c.held {
		w.claims.remove(c.name)
		w.backend.LoseClaim(volumeName(c.UID))
		w.logf("    claim %s is gone", c.name)
		return
	}
	w.claims.put(&c)
	w.logf("    claim %s %+v clone=%t held=%t terminating=%t", c.name, c.Claim, c.source != nil, c.held, c.terminating)
}

// bind makes the one write that the controller manager would make next for a PV.
func (w *world) bind(p *pv) {
	phase := func(phase corev1.PersistentVolumePhase) {
		if p.Phase != phase {
			w.editPV(p, func(p *pv) { p.Phase, p.phaseAt, p.phaseStep = phase, w.now.Truncate(time.Second), w.steps })
		}
	}
	switch c := w.claims.get(p.claim.Name); {
	case p.Terminating && p.protected && p.Phase != corev1.VolumeBound:
		w.editPV(p, func(p *pv) { p.protected = false })
	case p.claim.UID == "":
		phase(corev1.VolumeAvailable)
	case c == nil || c.UID != p.claim.UID:
		phase(corev1.VolumeReleased)
	case c.VolumeName == p.Name:
		phase(corev1.VolumeBound)
	case c.VolumeName != "" && p.Dynamic && p.Policy == corev1.PersistentVolumeReclaimDelete:
		phase(corev1.VolumeReleased)
	case c.VolumeName != "":
		w.editPV(p, func(p *pv) { p.claim = v1alpha1.ClaimReference{} })
	case p.Phase == corev1.VolumeBound:
		w.editClaim(c, func(c *claim) { c.VolumeName, c.Bound = p.Name, true })
	case !p.Terminating:
		phase(corev1.VolumeBound)
	}
}

func describe(i *intent) string {
	s := &i.Spec
	var marks []string
	mark := func(set bool, text string) {
		if set {
			marks = append(marks, text)
		}
	}
	mark(s.InDoubt, "inDoubt")
	mark(s.Published != nil, fmt.Sprint("published=", s.Published))
	mark(s.Discarded, "discarded")
	mark(s.Hold, "hold")
	mark(s.HeldAs != "", "heldAs="+string(s.HeldAs))
	mark(i.Status.ClaimLostAt != nil, "claimLost")
	if s.Order != nil {
		mark(true, fmt.Sprintf("order=%s:%.8s", s.Order.Action, s.Order.VolumeHandle))
	}
	return fmt.Sprintf("%s uid=%s %s %.8s %s %v %s/%s", i.Name, i.UID, s.Origin, s.VolumeHandle, s.ReclaimPolicy, marks, i.Status.Phase, i.Status.Reason)
}

// unchanged mirrors Ledger.CheckUnchanged.
func (t *task) unchanged(seen *intent) bool {
	t.read()
	live := t.intents.get(seen.Name)
	return live != nil && live.ResourceVersion == seen.ResourceVersion
}
