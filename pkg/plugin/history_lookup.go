package plugin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// deletionsOf finds the deletions that an operator may mean by target, the newest
// first. The namespace is that of a claim which target names without one; if it is
// empty, any will do. It narrows no other kind of name.
func (c *cluster) deletionsOf(ctx context.Context, target, namespace string) ([]*ledgerv1.VolumeDeletion, error) {
	all, err := c.listDeletions(ctx, "")
	return slices.DeleteFunc(all, func(d *ledgerv1.VolumeDeletion) bool { return !namesDeletion(target, namespace, d) }), err
}

// listDeletions returns the records of one driver, or of all, the newest first.
func (c *cluster) listDeletions(ctx context.Context, driver string) ([]*ledgerv1.VolumeDeletion, error) {
	all, err := listAll[*ledgerv1.VolumeDeletion](ctx, "VolumeDeletions", func(ctx context.Context, options metav1.ListOptions) (*ledgerv1.VolumeDeletionList, error) {
		if driver != "" {
			options.FieldSelector = driverSelector(driver)
		}
		return c.deletions.List(ctx, options)
	})
	slices.SortFunc(all, func(a, b *ledgerv1.VolumeDeletion) int {
		return cmp.Or(deletionTime(b).Compare(deletionTime(a)), strings.Compare(b.Name, a.Name))
	})
	return all, err
}

func driverSelector(driver string) string {
	return fields.OneTermEqualSelector(ledgerv1.FieldDriver, driver).String()
}

// deletionTime falls back, for a record whose time cannot be read, on when it was written.
func deletionTime(d *ledgerv1.VolumeDeletion) time.Time {
	if d.Spec.DeletedAt.IsZero() {
		return d.CreationTimestamp.Time
	}
	return d.Spec.DeletedAt.Time
}

// namesDeletion tries every reading of target, since its form does not settle which is
// meant: a handle can have slashes, and a namespace can be called pv.
func namesDeletion(target, namespace string, d *ledgerv1.VolumeDeletion) bool {
	spec := &d.Spec
	if (volumeid.ID{Driver: spec.Driver, Handle: spec.VolumeHandle}).AnswersTo(target) {
		return true
	}
	prefix, name, qualified := strings.Cut(target, "/")
	if !qualified {
		name = target
	}
	isClaimIn := func(namespace string) bool {
		return spec.Claim != nil && spec.Claim.Name == name && (namespace == "" || spec.Claim.Namespace == namespace)
	}
	switch kind := kindCalled(prefix); {
	case name == "":
		return false
	case !qualified:
		return isClaimIn(namespace) || name == spec.PersistentVolumeName || name == spec.IntentName || name == d.Name
	case prefix != "" && isClaimIn(prefix):
		return true
	default:
		return kind == namedClaim && isClaimIn(namespace) ||
			kind == namedPV && name == spec.PersistentVolumeName ||
			kind == namedIntent && name == spec.IntentName
	}
}

// namedKind is the KIND of a KIND/NAME.
type namedKind int

const (
	namedNothing namedKind = iota
	namedClaim
	namedPV
	namedIntent
)

// kindCalled knows the spellings that kubectl takes and prints.
func kindCalled(word string) namedKind {
	switch strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(word), "."+ledgerv1.GroupName), "s") {
	case "pvc", "persistentvolumeclaim":
		return namedClaim
	case "pv", "persistentvolume":
		return namedPV
	case "vpi", "volumeintent", "volumeprovisioningintent":
		return namedIntent
	default:
		return namedNothing
	}
}

// splitClaimName reads a target that looks like NAMESPACE/CLAIM, and not like KIND/NAME.
func splitClaimName(target string) (namespace, claim string, ok bool) {
	namespace, claim, _ = strings.Cut(target, "/")
	valid := len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(claim)) == 0
	return namespace, claim, valid && kindCalled(namespace) == namedNothing
}
