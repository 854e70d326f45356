package ledger

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Live reads an intent of any driver, uncached. It returns nil if there is none,
// and fails for one that is unreadable.
func (l *Ledger) Live(ctx context.Context, name string) (*standing.Intent, error) {
	intent, err := l.api.Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return intent, intent.ReadError()
	case cluster.Absent(err):
		return nil, nil
	default:
		return nil, wrap("reading intent "+name, err)
	}
}

// Reread returns those of some intents that still exist, read uncached.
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
		return cached != nil && cached.UID == written.UID && (WriteIDOf(cached) == WriteIDOf(written) || cached.Generation > written.Generation), nil
	})
	return wrap("waiting for the watch of intents to catch up", err)
}

// Select lists, uncached, this driver's intents that have a value in a selectable field.
func (l *Ledger) Select(ctx context.Context, field, value string) ([]*standing.Intent, error) {
	selector := fields.SelectorFromSet(fields.Set{v1alpha1.FieldDriver: l.driver, field: value})
	list, err := l.api.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, wrap("listing intents by "+field, err)
	}
	intents := make([]*standing.Intent, len(list.Items))
	for i := range list.Items {
		intents[i] = &list.Items[i]
	}
	return intents, nil
}

// LiveWithHandle lists the intents of a volume uncached. The API server
// compares handles exactly, so the cache adds the volume's other spellings.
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
