// Package ledger reads and writes the intents of one driver and the records of
// its deletions, and reads its pauses.
//
// Every write of an intent is conditional on the version that the caller
// decided on, and is validated strictly, so that no field is silently dropped.
package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	typed "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/text"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const (
	byHandle = "handle"
	byClaim  = "claim"
	bySource = "source"
	byClass  = "class"
	byWord   = "word"
	byState  = "state"
	byOrphan = "orphan"
	noPV     = "unpublished"
)

// Ledger is the intents of one driver. Those that it returns are never changed in place.
type Ledger struct {
	api       typed.VolumeProvisioningIntentInterface
	deletions typed.VolumeDeletionInterface
	cached    cluster.Store[*standing.Intent]
	driver    string
	clusterID types.UID

	pauses       typed.DeletionPauseInterface
	cachedPauses cluster.Store[*v1alpha1.DeletionPause]
	pauseReads   cluster.Batch[bool]
	wasPaused    atomic.Bool
}

// New must be called before the cache is started.
func New(ctx context.Context, informers cache.Informers, api typed.LedgerV1alpha1Interface, driver string, clusterID types.UID) (*Ledger, error) {
	l := &Ledger{api: api.VolumeProvisioningIntents(), deletions: api.VolumeDeletions(), pauses: api.DeletionPauses(), driver: driver, clusterID: clusterID}
	// A published intent is found by its name or handle, or not needed. Leaving those
	// out keeps the other indexes as small as the work in hand.
	unpublished := func(value func(*standing.Intent) string) func(*standing.Intent) []string {
		return func(intent *standing.Intent) []string {
			if standing.StageOf(intent).HadPV() {
				return nil
			}
			return []string{value(intent)}
		}
	}
	var err error
	if l.cachedPauses, err = cluster.NewStore(ctx, informers, &v1alpha1.DeletionPause{}, nil); err != nil {
		return nil, err
	}
	l.cached, err = cluster.NewStore(ctx, informers, &standing.Intent{}, cluster.Indexes[*standing.Intent]{
		byHandle: func(intent *standing.Intent) []string { return []string{pvspec.ID(&intent.Spec).Key()} },
		byWord:   standing.Words,
		byState:  unpublished(func(*standing.Intent) string { return noPV }),
		byClaim:  unpublished(func(intent *standing.Intent) string { return cluster.ClaimKey(&intent.Spec).String() }),
		byClass:  unpublished(func(intent *standing.Intent) string { return cluster.ClassName(&intent.Spec) }),
		byOrphan: func(intent *standing.Intent) []string {
			if spec := &intent.Spec; standing.CleaningUp(intent) && spec.Claim != nil && spec.Class != nil {
				return []string{orphanKey(spec.Claim.Namespace, spec.Class.UID, spec.Node)}
			}
			return nil
		},
		bySource: unpublished(func(intent *standing.Intent) string {
			if source, ok := SourceKey(intent); ok {
				return source.String()
			}
			return ""
		}),
	})
	return l, err
}

// SourceKey returns the source claim of a clone's intent.
func SourceKey(intent *standing.Intent) (types.NamespacedName, bool) {
	source := intent.Spec.Source
	if source == nil || source.Kind != v1alpha1.SourceKindClaim {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: source.Namespace, Name: source.Name}, true
}

// Driver is the name of the ledger's driver.
func (l *Ledger) Driver() string { return l.driver }

// Cached returns a cached intent, or nil.
func (l *Ledger) Cached(name string) *standing.Intent { return l.cached.Get(name) }

// All returns the cached intents.
func (l *Ledger) All() []*standing.Intent { return l.cached.All() }

// Unpublished returns the cached intents that have had no PV.
func (l *Ledger) Unpublished() []*standing.Intent { return l.cached.By(byState, noPV) }

// WithKey returns the cached intents whose volumes have a key.
func (l *Ledger) WithKey(key string) []*standing.Intent { return l.cached.By(byHandle, key) }

// WithHandle returns the cached intents of a volume.
func (l *Ledger) WithHandle(id volumeid.ID) []*standing.Intent {
	return slices.DeleteFunc(l.WithKey(id.Key()), func(intent *standing.Intent) bool { return !id.Same(pvspec.ID(&intent.Spec)) })
}

// Of returns the cached intents that have a PV's name or handle.
func (l *Ledger) Of(pv *corev1.PersistentVolume) []*standing.Intent {
	intents := l.WithHandle(volumeid.Of(pv))
	if named := l.Cached(pv.Name); named != nil {
		intents = append(intents, named)
	}
	return intents
}

// NamedBy returns the cached intents to whose volume a PV may lead, some more than once.
func (l *Ledger) NamedBy(pv *corev1.PersistentVolume) []*standing.Intent {
	intents := l.Of(pv)
	for _, word := range cluster.Mentions(pv) {
		intents = append(intents, l.cached.By(byWord, word)...)
	}
	if claim, ok := cluster.RescuedClaim(pv); ok {
		intents = append(intents, l.OfClaim(claim)...)
	}
	return intents
}

// Unanswered returns the requests in doubt, with no handle yet, whose volume a newer
// PV may lead to although it names none of them. A request from before the
// process started is in doubt whatever it says.
func (l *Ledger) Unanswered(pv *corev1.PersistentVolume, started time.Time) []*standing.Intent {
	named := l.NamedBy(pv)
	return slices.DeleteFunc(l.Unpublished(), func(intent *standing.Intent) bool {
		spec := &intent.Spec
		stage := standing.StageOf(intent)
		inDoubt := stage == standing.StageInDoubt || stage == standing.StageRequested && spec.RecordedAt.Time.Before(started)
		return !inDoubt || standing.MayHoldData(spec.HeldAs) || pv.CreationTimestamp.Before(&intent.CreationTimestamp) || slices.Contains(named, intent)
	})
}

// OfClaim returns the cached, unpublished intents of all claims that had a name.
func (l *Ledger) OfClaim(claim types.NamespacedName) []*standing.Intent {
	return l.cached.By(byClaim, claim.String())
}

// OfSource returns the cached, unpublished intents that clone a claim.
func (l *Ledger) OfSource(source types.NamespacedName) []*standing.Intent {
	return l.cached.By(bySource, source.String())
}

// OfClass returns the cached, unpublished intents of a class.
func (l *Ledger) OfClass(class string) []*standing.Intent { return l.cached.By(byClass, class) }

// CleaningUp counts the cached orphans of a namespace and class that are not settled yet.
// Those of other nodes do not count: their volumes are elsewhere, and their sidecars may be gone.
func (l *Ledger) CleaningUp(namespace string, class types.UID, node string) int {
	return len(l.cached.By(byOrphan, orphanKey(namespace, class, node)))
}

func orphanKey(namespace string, class types.UID, node string) string {
	return namespace + "/" + string(class) + "/" + node
}

// Live reads an intent, of any driver, past the cache. It returns nil if there is none,
// and fails for one that is unreadable.
func (l *Ledger) Live(ctx context.Context, name string) (*standing.Intent, error) {
	intent, err := l.api.Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return intent, intent.ReadError()
	case cluster.Absent(err):
		return nil, nil
	default:
		return nil, explain("reading intent "+name, err)
	}
}

// Reread returns those of some intents that still exist, as they are past the cache.
func (l *Ledger) Reread(ctx context.Context, intents []*standing.Intent) ([]*standing.Intent, error) {
	var present []*standing.Intent
	for _, intent := range intents {
		live, err := l.Live(ctx, intent.Name)
		if err != nil {
			return nil, err
		}
		if live != nil && live.UID == intent.UID {
			present = append(present, live)
		}
	}
	return present, nil
}

// CatchUp waits until the cache has an intent as it was just created or rewritten, or with a later
// spec. A watch is ordered, so the cache then has every earlier write to any intent, and is as
// good as a listing.
func (l *Ledger) CatchUp(ctx context.Context, written *standing.Intent) error {
	ctx, cancel := context.WithTimeout(ctx, cluster.MaxLag)
	defer cancel()
	pauses := wait.Backoff{Duration: 2 * time.Millisecond, Factor: 2, Steps: 6}
	err := pauses.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		cached := l.Cached(written.Name)
		return cached != nil && cached.UID == written.UID && (RecordingOf(cached) == RecordingOf(written) || cached.Generation > written.Generation), nil
	})
	return explain("waiting for the watch of intents to catch up", err)
}

// Select lists, past the cache, this driver's intents that have a value in a selectable field.
func (l *Ledger) Select(ctx context.Context, field, value string) ([]*standing.Intent, error) {
	selector := fields.SelectorFromSet(fields.Set{v1alpha1.FieldDriver: l.driver, field: value})
	list, err := l.api.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, explain("listing intents by "+field, err)
	}
	intents := make([]*standing.Intent, len(list.Items))
	for i := range list.Items {
		intents[i] = &list.Items[i]
	}
	return intents, nil
}

// LiveWithHandle lists the intents of a volume past the cache. The API server
// compares handles to the letter, so the cache adds the volume's other spellings.
func (l *Ledger) LiveWithHandle(ctx context.Context, id volumeid.ID) ([]*standing.Intent, error) {
	spellings := map[string]bool{id.Handle: true}
	for _, intent := range l.WithHandle(id) {
		spellings[intent.Spec.VolumeHandle] = true
	}
	var all []*standing.Intent
	for spelling := range spellings {
		intents, err := l.Select(ctx, v1alpha1.FieldVolumeHandle, spelling)
		if err != nil {
			return nil, err
		}
		all = append(all, intents...)
	}
	return all, ReadError(all)
}

// ReadError names those of some intents that are unreadable. It is nil if none is.
func ReadError(intents []*standing.Intent) (err error) {
	for _, intent := range intents {
		err = errors.Join(err, intent.ReadError())
	}
	return err
}

// Record creates an intent. It fills in the cluster and the time unless the spec has them.
func (l *Ledger) Record(ctx context.Context, name string, spec v1alpha1.IntentSpec) error {
	_, err := l.RecordAs(ctx, "", name, spec)
	return err
}

// RecordAs is Record for an intent that this process has to know again. It returns it as stored.
func (l *Ledger) RecordAs(ctx context.Context, recording Recording, name string, spec v1alpha1.IntentSpec) (*standing.Intent, error) {
	if spec.ClusterID == "" {
		spec.ClusterID = l.clusterID
	}
	if spec.RecordedAt.IsZero() {
		spec.RecordedAt = metav1.NewMicroTime(clock.Now())
	}
	meta := metav1.ObjectMeta{Name: name, Labels: v1alpha1.Labels(l.driver), Annotations: recording.on(nil)}
	intent := &standing.Intent{ObjectMeta: meta, Spec: spec}
	stored, err := l.api.Create(ctx, intent, createOptions)
	return stored, explain("recording intent "+name, err)
}

// NameFor returns the name under which a PV is adopted, given whether an intent has the PV's own.
func NameFor(pv *corev1.PersistentVolume, taken bool) string {
	if taken {
		return Suffixed(pv.Name, string(pv.UID))
	}
	return pv.Name
}

// Suffixed returns the name for an intent whose plain name is taken. It depends
// only on its arguments, so that a repeated step records nothing twice.
func Suffixed(name string, distinction ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(distinction, "\x00")))
	suffix := "-" + hex.EncodeToString(sum[:5])
	stem := name[:min(len(name), validation.DNS1123SubdomainMaxLength-len(suffix))]
	return strings.TrimRight(stem, ".") + suffix
}

var (
	createOptions = metav1.CreateOptions{FieldManager: v1alpha1.FieldManager, FieldValidation: metav1.FieldValidationStrict}
	updateOptions = metav1.UpdateOptions{FieldManager: v1alpha1.FieldManager, FieldValidation: metav1.FieldValidationStrict}
)

// Write replaces an intent's spec.
func (l *Ledger) Write(ctx context.Context, intent *standing.Intent, spec *v1alpha1.IntentSpec) (*standing.Intent, error) {
	annotations := intent.Annotations
	if spec.Published != nil && !spec.Discarded {
		annotations = Recording("").on(annotations)
	}
	return l.write(ctx, intent, spec, annotations)
}

// Rewrite is Write, but makes a new version even of a spec that is stored already.
func (l *Ledger) Rewrite(ctx context.Context, intent *standing.Intent, spec *v1alpha1.IntentSpec) (*standing.Intent, error) {
	return l.write(ctx, intent, spec, NewRecording().on(intent.Annotations))
}

func (l *Ledger) write(ctx context.Context, intent *standing.Intent, spec *v1alpha1.IntentSpec, annotations map[string]string) (*standing.Intent, error) {
	next := *intent
	next.Spec, next.Annotations = *spec, annotations
	// This clears the managed fields, which would double the size of an intent.
	next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	stored, err := l.api.Update(ctx, &next, updateOptions)
	return stored, explain("writing intent "+intent.Name, err)
}

// Report replaces an intent's status.
func (l *Ledger) Report(ctx context.Context, intent *standing.Intent, status *v1alpha1.IntentStatus) (*standing.Intent, error) {
	next := *intent
	next.Status = *status
	stored, err := l.api.UpdateStatus(ctx, &next, updateOptions)
	return stored, explain("writing the status of intent "+intent.Name, err)
}

// Refuse drops an intent's order. The reason is stored first, so that an order
// never vanishes unexplained.
func (l *Ledger) Refuse(ctx context.Context, intent *standing.Intent, why string) (*standing.Intent, error) {
	spec, status := intent.Spec, intent.Status
	status.RefusedOrder = &v1alpha1.RefusedOrder{Action: spec.Order.Action, IssuedAt: spec.Order.IssuedAt, Message: text.Line(why, v1alpha1.MaxMessageLength)}
	spec.Order = nil
	intent, err := l.Report(ctx, intent, &status)
	if err != nil {
		return nil, err
	}
	return l.Write(ctx, intent, &spec)
}

// Delete deletes an intent. One that is gone already is no error.
func (l *Ledger) Delete(ctx context.Context, intent *standing.Intent) error {
	return l.delete(ctx, intent, &intent.ResourceVersion)
}

// DeleteAnyVersion is for an intent whose volume is gone, which no edit can undo.
func (l *Ledger) DeleteAnyVersion(ctx context.Context, intent *standing.Intent) error {
	return l.delete(ctx, intent, nil)
}

func (l *Ledger) delete(ctx context.Context, intent *standing.Intent, version *string) error {
	if err := intent.ReadError(); err != nil {
		return err
	}
	err := l.api.Delete(ctx, intent.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &intent.UID, ResourceVersion: version}})
	if cluster.Absent(err) {
		return nil
	}
	return explain("deleting intent "+intent.Name, err)
}

// Outdated reports whether a write failed only because its object had changed or gone.
func Outdated(err error) bool { return apierrors.IsConflict(err) || cluster.Absent(err) }

func explain(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err) && !cluster.Absent(err):
		return fmt.Errorf("%s: the CRD is missing; install the volume-ledger chart: %w", action, err)
	default:
		return fmt.Errorf("%s: %w", action, err)
	}
}
