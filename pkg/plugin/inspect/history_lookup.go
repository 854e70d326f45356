package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// deletionsOf returns the deletions that target may refer to, the newest first. The namespace applies only if target is
// a claim's name with no namespace, and an empty one matches all.
func deletionsOf(ctx context.Context, c *volumes.Client, target, namespace string) ([]*ledgerv1.VolumeDeletion, error) {
	all, err := listDeletions(ctx, c, "")
	return slices.DeleteFunc(all, func(d *ledgerv1.VolumeDeletion) bool { return !refersTo(target, namespace, d) }), err
}

// listDeletions returns the records of one driver, or of all, the newest first.
func listDeletions(ctx context.Context, c *volumes.Client, driver string) ([]*ledgerv1.VolumeDeletion, error) {
	all, err := volumes.ListAll[*ledgerv1.VolumeDeletion](ctx, "VolumeDeletions", func(ctx context.Context, options metav1.ListOptions) (*ledgerv1.VolumeDeletionList, error) {
		if driver != "" {
			options.FieldSelector = driverSelector(driver)
		}
		return c.Deletions.List(ctx, options)
	})
	slices.SortFunc(all, func(a, b *ledgerv1.VolumeDeletion) int {
		return cmp.Or(deletionTime(b).Compare(deletionTime(a)), strings.Compare(b.Name, a.Name))
	})
	return all, err
}

func driverSelector(driver string) string {
	return fields.OneTermEqualSelector(ledgerv1.FieldDriver, driver).String()
}

// deletionTime is when the volume was deleted or, if that cannot be read, when the record was created.
func deletionTime(d *ledgerv1.VolumeDeletion) time.Time {
	if d.Spec.DeletedAt.IsZero() {
		return d.CreationTimestamp.Time
	}
	return d.Spec.DeletedAt.Time
}

// refersTo tries each way to read target, because its form is ambiguous: a handle can contain slashes, and a namespace
// can be called pv.
func refersTo(target, namespace string, d *ledgerv1.VolumeDeletion) bool {
	spec := &d.Spec
	if (volumeid.ID{Driver: spec.Driver, Handle: spec.VolumeHandle}).MatchesName(target) {
		return true
	}
	prefix, name, qualified := strings.Cut(target, "/")
	if !qualified {
		name = target
	}
	isClaimIn := func(namespace string) bool {
		return spec.Claim != nil && spec.Claim.Name == name && (namespace == "" || spec.Claim.Namespace == namespace)
	}
	switch kind := volumes.ParseKind(prefix); {
	case name == "":
		return false
	case !qualified:
		return isClaimIn(namespace) || name == spec.PersistentVolumeName || name == spec.IntentName || name == d.Name
	case prefix != "" && isClaimIn(prefix):
		return true
	default:
		return kind == volumes.KindClaim && isClaimIn(namespace) ||
			kind == volumes.KindPV && name == spec.PersistentVolumeName ||
			kind == volumes.KindIntent && name == spec.IntentName
	}
}
