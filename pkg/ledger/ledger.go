// Package ledger reads and writes the intents of one driver.
//
// Every write and every deletion is conditional on the version that the caller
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
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	typed "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

const (
	byHandle = "handle"
	byClaim  = "claim"
	bySource = "source"
	byClass  = "class"
)

// Ledger is the intents of one driver. Those that it returns are never changed in place.
type Ledger struct {
	api       typed.VolumeProvisioningIntentInterface
	cached    cluster.Store[*lifecycle.Intent]
	driver    string
	clusterID types.UID
}

// New must be called before the cache is started.
func New(ctx context.Context, informers cache.Informers, api typed.VolumeProvisioningIntentInterface, driver string, clusterID types.UID) (*Ledger, error) {
	l := &Ledger{api: api, driver: driver, clusterID: clusterID}
	var err error
	l.cached, err = cluster.NewStore(ctx, informers, &lifecycle.Intent{}, cluster.Indexes[*lifecycle.Intent]{
		byHandle: func(intent *lifecycle.Intent) string { return ID(intent).Key() },
		// A published intent is found by its name, or not needed. Leaving these
		// out keeps the indexes as small as the work in hand.
		byClaim: func(intent *lifecycle.Intent) string {
			if intent.Spec.Claim == nil || intent.Spec.Published != nil {
				return ""
			}
			return cluster.ClaimKey(&intent.Spec).String()
		},
		bySource: func(intent *lifecycle.Intent) string {
			if source, ok := SourceKey(intent); ok && intent.Spec.Published == nil {
				return source.String()
			}
			return ""
		},
		byClass: func(intent *lifecycle.Intent) string {
			if intent.Spec.Published != nil {
				return ""
			}
			return cluster.ClassName(&intent.Spec)
		},
	})
	return l, err
}

// ID identifies an intent's volume. It is the same as no other while there is no handle.
func ID(intent *lifecycle.Intent) request.VolumeID {
	return request.IDFor(&intent.Spec, intent.Spec.VolumeHandle)
}

// SourceKey returns the source claim of a clone's intent.
func SourceKey(intent *lifecycle.Intent) (types.NamespacedName, bool) {
	source := intent.Spec.Source
	if source == nil || source.Kind != v1alpha1.SourceKindClaim {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: source.Namespace, Name: source.Name}, true
}

// Cached returns a cached intent, or nil.
func (l *Ledger) Cached(name string) *lifecycle.Intent { return l.cached.Get(name) }

// WithHandle returns the cached intents of a volume.
func (l *Ledger) WithHandle(id request.VolumeID) []*lifecycle.Intent {
	return slices.DeleteFunc(l.cached.By(byHandle, id.Key()), func(intent *lifecycle.Intent) bool { return !id.Same(ID(intent)) })
}

// OfClaim returns the cached, unpublished intents of all claims that had a name.
func (l *Ledger) OfClaim(claim types.NamespacedName) []*lifecycle.Intent {
	return l.cached.By(byClaim, claim.String())
}

// OfSource returns the cached, unpublished intents that clone a claim.
func (l *Ledger) OfSource(source types.NamespacedName) []*lifecycle.Intent {
	return l.cached.By(bySource, source.String())
}

// OfClass returns the cached, unpublished intents of a class.
func (l *Ledger) OfClass(class string) []*lifecycle.Intent { return l.cached.By(byClass, class) }

// Live reads an intent, of any driver, past the cache. It returns nil if there is none.
func (l *Ledger) Live(ctx context.Context, name string) (*lifecycle.Intent, error) {
	intent, err := l.api.Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return intent, nil
	case cluster.Absent(err):
		return nil, nil
	default:
		return nil, explain("reading intent "+name, err)
	}
}

// CheckUnchanged fails, as a write would, unless the stored intent has this version.
func (l *Ledger) CheckUnchanged(ctx context.Context, intent *lifecycle.Intent) error {
	live, err := l.Live(ctx, intent.Name)
	if err == nil && (live == nil || live.ResourceVersion != intent.ResourceVersion) {
		return apierrors.NewConflict(v1alpha1.Resource(v1alpha1.Plural), intent.Name, errors.New("it has changed or gone"))
	}
	return err
}

// Select lists, past the cache, this driver's intents that have a value in a selectable field.
func (l *Ledger) Select(ctx context.Context, field, value string) ([]*lifecycle.Intent, error) {
	selector := fields.SelectorFromSet(fields.Set{v1alpha1.FieldDriver: l.driver, field: value})
	list, err := l.api.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, explain("listing intents by "+field, err)
	}
	intents := make([]*lifecycle.Intent, len(list.Items))
	for i := range list.Items {
		intents[i] = &list.Items[i]
	}
	return intents, nil
}

// LiveWithHandle lists the intents of a volume past the cache. The API server
// compares handles to the letter, so the cache adds the volume's other spellings.
func (l *Ledger) LiveWithHandle(ctx context.Context, id request.VolumeID) ([]*lifecycle.Intent, error) {
	spellings := map[string]bool{id.Handle: true}
	for _, intent := range l.WithHandle(id) {
		spellings[intent.Spec.VolumeHandle] = true
	}
	var all []*lifecycle.Intent
	for spelling := range spellings {
		intents, err := l.Select(ctx, v1alpha1.FieldVolumeHandle, spelling)
		if err != nil {
			return nil, err
		}
		all = append(all, intents...)
	}
	return all, nil
}

// Now is the present moment, rounded as a stored intent has it.
func Now() metav1.MicroTime { return metav1.NewMicroTime(time.Now().Truncate(time.Microsecond)) }

// Record creates an intent. It fills in the cluster and the time unless the spec has them.
func (l *Ledger) Record(ctx context.Context, name string, spec v1alpha1.IntentSpec) error {
	return l.RecordAs(ctx, "", name, spec)
}

// RecordAs is Record for an intent that this process must be able to tell from another's.
func (l *Ledger) RecordAs(ctx context.Context, recording Recording, name string, spec v1alpha1.IntentSpec) error {
	if spec.ClusterID == "" {
		spec.ClusterID = l.clusterID
	}
	if spec.RecordedAt.IsZero() {
		spec.RecordedAt = Now()
	}
	meta := metav1.ObjectMeta{Name: name, Labels: v1alpha1.Labels(l.driver), Annotations: recording.annotations()}
	intent := &lifecycle.Intent{ObjectMeta: meta, Spec: spec}
	_, err := l.api.Create(ctx, intent, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager, FieldValidation: metav1.FieldValidationStrict})
	return explain("recording intent "+name, err)
}

// Suffixed returns the name for an intent whose plain name is taken. It depends
// only on its arguments, so that a repeated step records nothing twice.
func Suffixed(name string, distinction ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(distinction, "\x00")))
	suffix := "-" + hex.EncodeToString(sum[:5])
	stem := name[:min(len(name), validation.DNS1123SubdomainMaxLength-len(suffix))]
	return strings.TrimRight(stem, ".") + suffix
}

var updateOptions = metav1.UpdateOptions{FieldManager: v1alpha1.FieldManager, FieldValidation: metav1.FieldValidationStrict}

// Write replaces an intent's spec.
func (l *Ledger) Write(ctx context.Context, intent *lifecycle.Intent, spec *v1alpha1.IntentSpec) (*lifecycle.Intent, error) {
	next := *intent
	next.Spec = *spec
	if spec.Published != nil {
		next.Annotations = withoutRecording(intent.Annotations)
	}
	// This clears the managed fields, which would double the size of an intent.
	next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	stored, err := l.api.Update(ctx, &next, updateOptions)
	return stored, explain("writing intent "+intent.Name, err)
}

// Report replaces an intent's status.
func (l *Ledger) Report(ctx context.Context, intent *lifecycle.Intent, status *v1alpha1.IntentStatus) (*lifecycle.Intent, error) {
	next := *intent
	next.Status = *status
	stored, err := l.api.UpdateStatus(ctx, &next, updateOptions)
	return stored, explain("writing the status of intent "+intent.Name, err)
}

// Refuse carries out a lifecycle.Refuse step. The reason is stored first, so that
// an order never vanishes unexplained.
func (l *Ledger) Refuse(ctx context.Context, intent *lifecycle.Intent, step lifecycle.Step) (*lifecycle.Intent, error) {
	intent, err := l.Report(ctx, intent, step.Status)
	if err != nil {
		return nil, err
	}
	return l.Write(ctx, intent, step.Spec)
}

// Delete deletes an intent. One that is gone already is no error.
func (l *Ledger) Delete(ctx context.Context, intent *lifecycle.Intent) error {
	err := l.api.Delete(ctx, intent.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &intent.UID, ResourceVersion: &intent.ResourceVersion},
	})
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
