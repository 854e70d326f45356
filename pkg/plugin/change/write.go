package change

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
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// conflictBackoff retries for long enough to get past a sidecar that is writing the status of the same intent.
var conflictBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// precondition checks that an intent is still what the operator agreed to change.
type precondition func(listed, fresh *standing.Intent) error

// unchanged allows changes only to details such as the number of failed attempts.
func unchanged(listed, fresh *standing.Intent) error {
	return cmp.Or(sameStatus(listed, fresh), sameSpec(listed, fresh))
}

func sameStatus(listed, fresh *standing.Intent) error {
	switch {
	case listed.Status.Phase != fresh.Status.Phase:
		return changed(fmt.Sprintf("its phase is now %s", fresh.Status.Phase))
	case listed.Status.Reason != fresh.Status.Reason:
		return changed(fmt.Sprintf("its reason is now %q", fresh.Status.Reason))
	default:
		return nil
	}
}

func sameSpec(listed, fresh *standing.Intent) error {
	var change string
	switch was, is := listed.Spec, fresh.Spec; {
	case was.VolumeHandle != is.VolumeHandle:
		change = "its handle is now known"
	case !equality.Semantic.DeepEqual(was.Published, is.Published):
		change = "it has been given a PersistentVolume"
	case standing.StageOf(listed).Deleting() != standing.StageOf(fresh).Deleting():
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

// writeIfUnchanged calls write with the listed intent. After a conflict it reads the intent again, checks the
// precondition, and calls write with that copy. The write must be conditional on the resource version of the copy.
func writeIfUnchanged(ctx context.Context, c *volumes.Client, listed *standing.Intent, check precondition, write func(*standing.Intent) error) error {
	current := listed
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		if current == nil {
			if current, err = c.Intents.Get(ctx, listed.Name, metav1.GetOptions{}); err != nil {
				return err
			}
			if err := current.ReadError(); err != nil {
				return err
			}
			if current.UID != listed.UID {
				return errors.New("another intent has taken its name since it was listed, and was left alone; look again")
			}
			if err := check(listed, current); err != nil {
				return err
			}
		}
		defer func() { current = nil }()
		return write(current)
	})
	if apierrors.IsNotFound(err) {
		return errors.New("the intent has been deleted since it was listed")
	}
	if _, unanswered := errors.AsType[*url.Error](err); unanswered || apierrors.IsTimeout(err) || apierrors.IsInternalError(err) {
		return fmt.Errorf("the change may or may not have been stored, and `explain` shows which: %w", err)
	}
	return err
}

// checkPermission checks the operator's permission before anything is asked or changed, so that a missing one is
// reported once. If the API server does not answer, each write reports its own error.
func checkPermission(ctx context.Context, c *volumes.Client, command string, items []item) error {
	needed := authorizationv1.ResourceAttributes{Verb: "patch", Group: ledgerv1.GroupName, Resource: ledgerv1.Plural, Name: items[0].Name}
	if command == "forget" {
		needed.Verb = "delete"
	}
	review, err := c.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &needed}}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed && items[0].write != nil {
		return fmt.Errorf("it is forbidden for you to %s %s, so nothing was changed; the chart's role %s has the permission", needed.Verb, ledgerv1.Resource(needed.Resource), cli.OperatorRole)
	}
	return nil
}

// editSpec returns the write function of a step that edits an intent's spec.
func editSpec(v volumes.Volume, check precondition, edit func(*ledgerv1.IntentSpec)) func(context.Context, *volumes.Client) (*standing.Intent, error) {
	return func(ctx context.Context, c *volumes.Client) (written *standing.Intent, _ error) {
		err := writeIfUnchanged(ctx, c, v.Intent, check, func(current *standing.Intent) error {
			patch, err := conditionalPatch(current, edit)
			if err != nil {
				return err
			}
			written, err = c.Intents.Patch(ctx, current.Name, types.MergePatchType, patch,
				metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
			return err
		})
		return written, err
	}
}

// giveOrder returns the write function of a step that gives an order. The order gets its time and user when it is sent.
func giveOrder(v volumes.Volume, order ledgerv1.Order) func(context.Context, *volumes.Client) (*standing.Intent, error) {
	if open := standing.OpenOrder(v.Intent); open != nil {
		order.SecretRef = cmp.Or(order.SecretRef, open.SecretRef)
	}
	check := unchanged
	if order.ClaimUID != "" {
		check = sameSpec // The status may only now show the release that the order refers to.
	}
	return func(ctx context.Context, c *volumes.Client) (*standing.Intent, error) {
		return editSpec(v, check, func(spec *ledgerv1.IntentSpec) {
			order.IntentUID, order.IssuedAt, order.IssuedBy = v.UID, metav1.NowMicro(), c.User
			spec.Order = &order
		})(ctx, c)
	}
}

// conditionalPatch returns a merge patch that fails on any other resource version of the intent. Unlike an update, it
// keeps the fields that this plugin is too old to know.
func conditionalPatch(in *standing.Intent, edit func(*ledgerv1.IntentSpec)) ([]byte, error) {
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
