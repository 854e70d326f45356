package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// conflictBackoff outlasts a sidecar that is writing the status of the same intent.
var conflictBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// guard decides whether an intent is still the one that the operator agreed to change.
type guard func(listed, fresh *intent) error

// unchanged lets only the tally of failures and the like move on.
func unchanged(listed, fresh *intent) error {
	return cmp.Or(sameStatus(listed, fresh), sameSpec(listed, fresh))
}

func sameStatus(listed, fresh *intent) error {
	switch {
	case listed.Status.Phase != fresh.Status.Phase:
		return changed(fmt.Sprintf("its phase is now %s", fresh.Status.Phase))
	case listed.Status.Reason != fresh.Status.Reason:
		return changed(fmt.Sprintf("its reason is now %q", fresh.Status.Reason))
	default:
		return nil
	}
}

func sameSpec(listed, fresh *intent) error {
	var change string
	switch was, is := listed.Spec, fresh.Spec; {
	case was.VolumeHandle != is.VolumeHandle:
		change = "its handle is now known"
	case !equality.Semantic.DeepEqual(was.Published, is.Published):
		change = "it has been given a PersistentVolume"
	case was.Discarded != is.Discarded:
		change = "its volume is being deleted"
	case was.Hold != is.Hold || was.HeldAs != is.HeldAs:
		change = "its hold is different"
	case !equality.Semantic.DeepEqual(was.Order, is.Order):
		change = "its order is different"
	default:
		return nil
	}
	return changed(change)
}

func changed(change string) error {
	return fmt.Errorf("it has changed since it was listed (%s), and was left alone; look again", change)
}

// guarded calls write with the listed intent and, after each conflict, with a
// fresh copy that has passed the guard. write must be conditional on the copy's version.
func (c *cluster) guarded(ctx context.Context, listed *intent, still guard, write func(*intent) error) error {
	current := listed
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		if current == nil {
			if current, err = c.intents.Get(ctx, listed.Name, metav1.GetOptions{}); err != nil {
				return err
			}
			if err := current.ReadError(); err != nil {
				return err
			}
			if current.UID != listed.UID {
				return errors.New("another intent has taken its name since it was listed, and was left alone; look again")
			}
			if err := still(listed, current); err != nil {
				return err
			}
		}
		defer func() { current = nil }()
		return write(current)
	})
	if apierrors.IsNotFound(err) {
		return errors.New("the intent has gone since it was listed")
	}
	if _, unanswered := errors.AsType[*url.Error](err); unanswered || apierrors.IsTimeout(err) || apierrors.IsInternalError(err) {
		return fmt.Errorf("the change may or may not have been stored, and `explain` shows which: %w", err)
	}
	return err
}

// mayChange finds a missing right before anything is asked or changed, so that it is said once.
// Where the API server does not tell, each write will.
func (c *cluster) mayChange(ctx context.Context, command string, items []item) error {
	right := authorizationv1.ResourceAttributes{Verb: "patch", Group: ledgerv1.GroupName, Resource: ledgerv1.Plural, Name: items[0].Name}
	if command == "forget" {
		right.Verb = "delete"
	}
	review, err := c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed && items[0].write != nil {
		return fmt.Errorf("it is forbidden for you to %s %s, so nothing was changed; the chart's role %s has the right", right.Verb, ledgerv1.Resource(right.Resource), operatorRole)
	}
	return nil
}

// editing is the write of a step that changes an intent's spec.
func editing(r record, still guard, edit func(*ledgerv1.IntentSpec)) func(context.Context, *cluster) (*intent, error) {
	return func(ctx context.Context, c *cluster) (written *intent, _ error) {
		err := c.guarded(ctx, r.intent, still, func(current *intent) error {
			patch, err := conditionalPatch(current, edit)
			if err != nil {
				return err
			}
			written, err = c.intents.Patch(ctx, current.Name, types.MergePatchType, patch,
				metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
			return err
		})
		return written, err
	}
}

// ordering is the write of a step that gives an order, which it stamps as it is sent.
func ordering(r record, order ledgerv1.Order) func(context.Context, *cluster) (*intent, error) {
	if open := standing.OpenOrder(r.intent); open != nil {
		order.SecretRef = cmp.Or(order.SecretRef, open.SecretRef)
	}
	still := unchanged
	if order.ClaimUID != "" {
		still = sameSpec // The status may be catching up with a release, which the order itself names.
	}
	return func(ctx context.Context, c *cluster) (*intent, error) {
		return editing(r, still, func(spec *ledgerv1.IntentSpec) {
			order.IntentUID, order.IssuedAt, order.IssuedBy = r.UID, metav1.NowMicro(), c.user
			spec.Order = &order
		})(ctx, c)
	}
}

// conditionalPatch is a merge patch that fails on any other version of the
// intent. Unlike an update, it keeps fields that this plugin is too old to know.
func conditionalPatch(in *intent, edit func(*ledgerv1.IntentSpec)) ([]byte, error) {
	before, after := in.DeepCopy(), in.DeepCopy()
	before.SetResourceVersion("")
	edit(&after.Spec)
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, fmt.Errorf("encode %s: %w", in.Name, err)
	}
	return jsonpatch.CreateMergePatch(from, to)
}
