package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// filter picks intents by what they have in common. The zero value picks all.
type filter struct {
	driver    string
	reasons   []string
	olderThan model.Duration
}

func (f *filter) addFlags(cmd *cobra.Command, s *session) {
	addDriverFlag(cmd, s, &f.driver)
	cmd.Flags().StringSliceVar(&f.reasons, "reason", nil, "Only intents with one of these reasons, as status shows them")
	cmd.Flags().Var(&f.olderThan, "older-than", "Only volumes that were released, or came to their phase, this long ago, such as 90m or 7d")
	completeFlag(cmd, "reason", oneOf(standing.Reasons()...))
}

func addDriverFlag(cmd *cobra.Command, s *session, driver *string) {
	cmd.Flags().StringVar(driver, "driver", "", "Only this CSI driver")
	completeFlag(cmd, "driver", s.completeDrivers)
	cmd.PreRunE = rejectEmptyFlags
}

// rejectEmptyFlags keeps an unset shell variable from widening a selection.
func rejectEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	check := func(flag *pflag.Flag) {
		empty := flag.Value.String() == ""
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			empty = len(list.GetSlice()) == 0 || slices.Contains(list.GetSlice(), "")
		}
		if flag.Changed && empty {
			err = fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		}
	}
	cmd.LocalFlags().VisitAll(check)
	check(cmd.Flag("namespace"))
	return err
}

func (f filter) isSet() bool { return f.driver != "" || len(f.reasons) > 0 || f.olderThan > 0 }

func (f filter) namesReason(reason ledgerv1.Reason) bool {
	return slices.ContainsFunc(f.reasons, func(given string) bool { return strings.EqualFold(given, string(reason)) })
}

func (f filter) check(s *survey) error {
	for _, given := range f.reasons {
		isGiven := func(reason ledgerv1.Reason) bool { return strings.EqualFold(given, string(reason)) }
		// A newer sidecar may report reasons that this plugin has not heard of.
		if !slices.ContainsFunc(standing.Reasons(), isGiven) && !slices.ContainsFunc(s.records, func(r record) bool { return isGiven(r.Reason) }) {
			return fmt.Errorf("there is no reason %q; the reasons are %v", given, standing.Reasons())
		}
	}
	return nil
}

// apply takes the namespace only from -n: a kubeconfig's would narrow a filter unseen.
func (f filter) apply(records []record, namespace string) []record {
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool {
		return f.driver != "" && r.Spec.Driver != f.driver ||
			namespace != "" && !strings.HasPrefix(r.claimName(), namespace+"/") ||
			len(f.reasons) > 0 && !f.namesReason(r.Reason) ||
			r.Age(r.facts.Now) < time.Duration(f.olderThan)
	})
}

// find resolves what an operator typed: an intent's name, pv/NAME, pvc/NAME, NAMESPACE/CLAIM
// or a handle. Claims come and go under one name, so those forms can match several
// intents; those of the present claim come first, and then the newest.
func (s *survey) find(target, namespace string, answersTo func(volumeid.ID, string) bool) ([]record, error) {
	kind, name, qualified := strings.Cut(target, "/")
	if !qualified {
		kind, name = "vpi", target
	}
	switch kindCalled(kind) {
	case namedPV:
		if found := s.recordsByPV[name]; len(found) > 0 {
			return found, nil
		}
		return nil, fmt.Errorf("no intent follows a PersistentVolume %q", name)
	case namedClaim:
		return s.findByClaim(namespace, name)
	case namedIntent:
		if i, ok := slices.BinarySearchFunc(s.records, name, func(r record, name string) int { return strings.Compare(r.Name, name) }); ok {
			return s.records[i : i+1], nil
		}
	}
	hasHandle := func(r record) bool { return answersTo(r.id(), target) }
	if found := s.where(hasHandle); len(found) > 0 {
		return found, nil
	}
	if i := slices.IndexFunc(s.unfollowed, func(r record) bool { return r.Name == target || hasHandle(r) }); i >= 0 {
		return nil, fmt.Errorf("that is the volume of PersistentVolume %s, which no intent follows: it was made by hand, or no sidecar of ours has seen it", s.unfollowed[i].Name)
	}
	if namespace, claim, ok := splitClaimName(target); ok {
		return s.findByClaim(namespace, claim)
	}
	return nil, fmt.Errorf("no intent has the name or handle %q; for a claim, write pvc/NAME or NAMESPACE/NAME", target)
}

func (s *survey) findByClaim(namespace, name string) ([]record, error) {
	full, claim := namespace+"/"+name, s.claim(namespace, name)
	found := slices.Clone(s.recordsByClaim[full])
	switch {
	case len(found) > 0:
	case claim == nil:
		return nil, fmt.Errorf("no claim %s exists, and it is the last claim of no volume: check the namespace", full)
	case claim.Spec.VolumeName != "":
		return nil, fmt.Errorf("claim %s has PersistentVolume %s, which no intent follows: `doctor` says whether the ledger covers its driver", full, claim.Spec.VolumeName)
	default:
		return nil, fmt.Errorf("claim %s has no intent, so the ledger has no call open for it: the claim's events say why it waits, and `doctor` whether the ledger covers its driver", full)
	}
	rank := func(r record) int {
		if r.inService() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(found, func(a, b record) int {
		if rank(a) != rank(b) {
			return rank(a) - rank(b)
		}
		return b.Spec.RecordedAt.Compare(a.Spec.RecordedAt.Time)
	})
	return found, nil
}

// findOne is find for commands that write, which must not guess. A short ID may be a claim's name.
func (s *survey) findOne(target, namespace string) (record, error) {
	found, err := s.find(target, namespace, func(id volumeid.ID, handle string) bool {
		return id.Same(volumeid.ID{Driver: id.Driver, Handle: handle})
	})
	if err != nil {
		return record{}, err
	}
	if len(found) > 1 {
		return record{}, errors.New("it matches " + count(len(found), "intent") + ": `explain` shows them; then give the name of the one you mean")
	}
	return found[0], nil
}

func (s *survey) where(matches func(record) bool) []record {
	return slices.DeleteFunc(slices.Clone(s.records), func(r record) bool { return !matches(r) })
}
