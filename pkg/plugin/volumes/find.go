package volumes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Kind is the KIND of a KIND/NAME.
type Kind int

const (
	KindUnknown Kind = iota
	KindClaim
	KindPV
	KindIntent
)

// ParseKind parses a KIND, in any of the spellings that kubectl takes and prints.
func ParseKind(word string) Kind {
	switch strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(word), "."+ledgerv1.GroupName), "s") {
	case "pvc", "persistentvolumeclaim":
		return KindClaim
	case "pv", "persistentvolume":
		return KindPV
	case "vpi", "volumeintent", "volumeprovisioningintent":
		return KindIntent
	default:
		return KindUnknown
	}
}

// SplitClaimName parses a target that looks like NAMESPACE/CLAIM and not like KIND/NAME.
func SplitClaimName(target string) (namespace, claim string, ok bool) {
	namespace, claim, _ = strings.Cut(target, "/")
	valid := len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(claim)) == 0
	return namespace, claim, valid && ParseKind(namespace) == KindUnknown
}

// Find resolves what an operator typed: an intent's name, pv/NAME, pvc/NAME, NAMESPACE/CLAIM or a handle. A claim's
// name can be reused, and so can match several intents. Those of the present claim come first, and then the newest.
func (c *Cluster) Find(target, namespace string, matchesHandle func(volumeid.ID, string) bool) ([]Volume, error) {
	kind, name, qualified := strings.Cut(target, "/")
	if !qualified {
		kind, name = "vpi", target
	}
	switch ParseKind(kind) {
	case KindPV:
		if found := c.byPV[name]; len(found) > 0 {
			return found, nil
		}
		return nil, fmt.Errorf("no intent has a PersistentVolume named %q", name)
	case KindClaim:
		return c.findByClaim(namespace, name)
	case KindIntent:
		if i, ok := slices.BinarySearchFunc(c.WithIntent, name, func(v Volume, name string) int { return strings.Compare(v.Name, name) }); ok {
			return c.WithIntent[i : i+1], nil
		}
	}
	hasHandle := func(v Volume) bool { return matchesHandle(v.ID(), target) }
	if found := c.Filter(hasHandle); len(found) > 0 {
		return found, nil
	}
	if i := slices.IndexFunc(c.WithoutIntent, func(v Volume) bool { return v.Name == target || hasHandle(v) }); i >= 0 {
		return nil, fmt.Errorf("that is the volume of PersistentVolume %s, which has no intent: it was created by hand, or no Volume Ledger sidecar has seen it", c.WithoutIntent[i].Name)
	}
	if namespace, claim, ok := SplitClaimName(target); ok {
		return c.findByClaim(namespace, claim)
	}
	return nil, fmt.Errorf("no intent has the name or handle %q; for a claim, write pvc/NAME or NAMESPACE/NAME", target)
}

func (c *Cluster) findByClaim(namespace, name string) ([]Volume, error) {
	full, claim := namespace+"/"+name, c.Claim(namespace, name)
	found := slices.Clone(c.byClaim[full])
	switch {
	case len(found) > 0:
	case claim == nil:
		return nil, fmt.Errorf("claim %s does not exist, and no volume had it as its last claim: check the namespace", full)
	case claim.Spec.VolumeName != "":
		return nil, fmt.Errorf("claim %s has PersistentVolume %s, which has no intent: `doctor` says whether the ledger covers its driver", full, claim.Spec.VolumeName)
	default:
		return nil, fmt.Errorf("claim %s has no intent, so no volume has been requested for it: the claim's events say why it waits, and `doctor` says whether the ledger covers its driver", full)
	}
	rank := func(v Volume) int {
		if v.Claimed() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(found, func(a, b Volume) int {
		if rank(a) != rank(b) {
			return rank(a) - rank(b)
		}
		return b.Spec.RecordedAt.Compare(a.Spec.RecordedAt.Time)
	})
	return found, nil
}

// FindOne is Find for commands that write, which must not guess. It takes a handle only in full, because a short disk
// ID could also be the name of a claim.
func (c *Cluster) FindOne(target, namespace string) (Volume, error) {
	found, err := c.Find(target, namespace, func(id volumeid.ID, handle string) bool {
		return id.Same(volumeid.ID{Driver: id.Driver, Handle: handle})
	})
	if err != nil {
		return Volume{}, err
	}
	if len(found) > 1 {
		return Volume{}, errors.New("it matches " + output.Count(len(found), "intent") + ": `explain` shows them; then give the name of the one you mean")
	}
	return found[0], nil
}
