package ledger_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	typed "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// driver has more than one spelling for a handle.
const driver = "ebs.csi.aws.com"

var intents = v1alpha1.Resource(v1alpha1.Plural)

// server stores one intent. Unlike the generated fake, it honours preconditions and field selectors.
type server struct {
	typed.VolumeProvisioningIntentInterface
	stored *standing.Intent
	// fault, if set, is the answer to everything.
	fault error
}

func (s *server) Get(_ context.Context, name string, _ metav1.GetOptions) (*standing.Intent, error) {
	if s.fault == nil && s.stored == nil {
		return nil, apierrors.NewNotFound(intents, name)
	}
	return s.stored, s.fault
}

func (s *server) List(_ context.Context, options metav1.ListOptions) (*v1alpha1.VolumeProvisioningIntentList, error) {
	list := &v1alpha1.VolumeProvisioningIntentList{}
	has := fields.Set{v1alpha1.FieldDriver: s.stored.Spec.Driver, v1alpha1.FieldVolumeHandle: s.stored.Spec.VolumeHandle}
	if fields.ParseSelectorOrDie(options.FieldSelector).Matches(has) {
		list.Items = append(list.Items, *s.stored)
	}
	return list, s.fault
}

func (s *server) replace(ctx context.Context, name string, uid *types.UID, version *string, next *standing.Intent) error {
	old, err := s.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if ptr.Deref(uid, old.UID) != old.UID || ptr.Deref(version, old.ResourceVersion) != old.ResourceVersion {
		return apierrors.NewConflict(intents, name, errors.New("a precondition failed"))
	}
	s.stored = next
	return nil
}

func (s *server) Update(ctx context.Context, next *standing.Intent, _ metav1.UpdateOptions) (*standing.Intent, error) {
	return next, s.replace(ctx, next.Name, &next.UID, &next.ResourceVersion, next)
}

func (s *server) UpdateStatus(ctx context.Context, next *standing.Intent, options metav1.UpdateOptions) (*standing.Intent, error) {
	return s.Update(ctx, next, options)
}

func (s *server) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	must := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	return s.replace(ctx, name, must.UID, must.ResourceVersion, nil)
}

// group serves intents alone.
type group struct {
	typed.LedgerV1alpha1Interface
	intents *server
}

func (g group) VolumeProvisioningIntents() typed.VolumeProvisioningIntentInterface { return g.intents }

func (group) VolumeDeletions() typed.VolumeDeletionInterface { return nil }

func (group) DeletionPauses() typed.DeletionPauseInterface { return nil }

// oneInformer is a cache that is filled by hand.
type oneInformer struct {
	cache.Informers
	informer toolscache.SharedIndexInformer
}

func (o oneInformer) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return o.informer, nil
}

func intent(uid types.UID, version string) *standing.Intent {
	return &standing.Intent{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-1", UID: uid, ResourceVersion: version},
		Spec:       v1alpha1.IntentSpec{Driver: driver, VolumeHandle: "aws://us-east-1a/vol-1"},
	}
}

// open returns a ledger whose cache has the intent "first" at version 1.
func open(t *testing.T, api *server) *ledger.Ledger {
	t.Helper()
	informer := toolscache.NewSharedIndexInformer(&toolscache.ListWatch{}, &standing.Intent{}, 0, toolscache.Indexers{})
	l, err := ledger.New(t.Context(), oneInformer{informer: informer}, group{intents: api}, driver, "cluster")
	if err := errors.Join(err, informer.GetIndexer().Add(intent("first", "1"))); err != nil {
		t.Fatal(err)
	}
	return l
}

func errorOf[T any](_ T, err error) error { return err }

func TestOnlyTheVersionThatWasDecidedOnIsActedOn(t *testing.T) {
	ctx, decided := t.Context(), intent("first", "1")
	for name, act := range map[string]func(*ledger.Ledger) error{
		"WriteSpec":   func(l *ledger.Ledger) error { return errorOf(l.WriteSpec(ctx, decided, &decided.Spec)) },
		"WriteStatus": func(l *ledger.Ledger) error { return errorOf(l.WriteStatus(ctx, decided, &decided.Status)) },
		"Delete":      func(l *ledger.Ledger) error { return l.Delete(ctx, decided) },
	} {
		if err := act(open(t, &server{stored: intent("first", "1")})); err != nil {
			t.Errorf("%s on that version: %v", name, err)
		}
		if err := act(open(t, &server{stored: intent("first", "2")})); !ledger.Outdated(err) {
			t.Errorf("%s on a later version: got %v, want a conflict", name, err)
		}
		if err := act(open(t, &server{})); name == "Delete" && err != nil || name != "Delete" && !ledger.Outdated(err) {
			t.Errorf("%s on an intent that is gone: got %v", name, err)
		}
	}
}

// Versions come round again once etcd is restored from a snapshot.
func TestNamesakeOfTheSameVersionIsNotDeleted(t *testing.T) {
	api := &server{stored: intent("second", "1")}
	if err := open(t, api).Delete(t.Context(), intent("first", "1")); !ledger.Outdated(err) || api.stored == nil {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestOtherSpellingsOfAHandleAreReadPastTheCache(t *testing.T) {
	found, err := open(t, &server{stored: intent("first", "2")}).LiveWithHandle(t.Context(), volumeid.ID{Driver: driver, Handle: "vol-1"})
	if err != nil || len(found) != 1 || found[0].ResourceVersion != "2" {
		t.Errorf("got %d intents and the error %v, want the stored version", len(found), err)
	}
}

func TestMissingCRDIsAFailureAndNoAbsence(t *testing.T) {
	ctx, stored := t.Context(), intent("first", "1")
	l := open(t, &server{stored: stored, fault: apierrors.NewGenericServerResponse(http.StatusNotFound, "get", intents, "", "404 page not found", 0, true)})
	for name, err := range map[string]error{
		"Live":           errorOf(l.Live(ctx, stored.Name)),
		"LiveWithHandle": errorOf(l.LiveWithHandle(ctx, pvspec.ID(&stored.Spec))),
		"Delete":         l.Delete(ctx, stored),
	} {
		if err == nil || ledger.Outdated(err) {
			t.Errorf("%s: got %v, want a failure", name, err)
		}
	}
}
