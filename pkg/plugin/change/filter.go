package change

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// filter selects intents by driver, reason and age. The zero value selects all.
type filter struct {
	driver    string
	reasons   []string
	olderThan model.Duration
}

func (f *filter) addFlags(cmd *cobra.Command, s *cli.Session) {
	cli.AddDriverFlag(cmd, s, &f.driver)
	cmd.Flags().StringSliceVar(&f.reasons, "reason", nil, "Only intents with one of these reasons, as status shows them")
	cmd.Flags().Var(&f.olderThan, "older-than", "Only volumes that were released, or entered their phase, at least this long ago, such as 90m or 7d")
	cli.CompleteFlag(cmd, "reason", cli.OneOf(standing.Reasons()...))
}

func (f filter) isSet() bool { return f.driver != "" || len(f.reasons) > 0 || f.olderThan > 0 }

func (f filter) namesReason(reason ledgerv1.Reason) bool {
	return slices.ContainsFunc(f.reasons, func(given string) bool { return strings.EqualFold(given, string(reason)) })
}

func (f filter) check(cluster *volumes.Cluster) error {
	for _, given := range f.reasons {
		isGiven := func(reason ledgerv1.Reason) bool { return strings.EqualFold(given, string(reason)) }
		// A newer sidecar may report reasons that this plugin has not heard of.
		if !slices.ContainsFunc(standing.Reasons(), isGiven) && !slices.ContainsFunc(cluster.WithIntent, func(v volumes.Volume) bool { return isGiven(v.Reason) }) {
			return fmt.Errorf("there is no reason %q; the reasons are %v", given, standing.Reasons())
		}
	}
	return nil
}

// apply is given the namespace of -n only. That of the kubeconfig would narrow the selection without the operator
// noticing.
func (f filter) apply(list []volumes.Volume, namespace string) []volumes.Volume {
	return slices.DeleteFunc(slices.Clone(list), func(v volumes.Volume) bool {
		return f.driver != "" && v.Spec.Driver != f.driver ||
			namespace != "" && !strings.HasPrefix(v.ClaimName(), namespace+"/") ||
			len(f.reasons) > 0 && !f.namesReason(v.Reason) ||
			v.Age(v.Facts.Now) < time.Duration(f.olderThan)
	})
}
