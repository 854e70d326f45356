package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const historyRetention = "Records are kept for 30 days, and at most 10,000 for a driver."

func newHistory(s *session) *cobra.Command {
	var (
		output format
		query  historyQuery
	)
	cmd := &cobra.Command{
		Use:   "history [NAME]",
		Short: "Show which volumes were deleted, when, why and on whose order",
		Long: `Show which volumes were deleted, when, why and on whose order, the newest last.

NAME is NAMESPACE/CLAIM, pvc/NAME, pv/NAME, the bare name of a claim, a PersistentVolume
or an intent, a volume handle, or the disk ID that a handle ends in. All namespaces are
searched unless -n is given.

` + historyRetention,
		Example: `  # What became of a claim's volume, or of a disk?
  kubectl volumeledger history shop/data
  kubectl volumeledger history vol-0a1b2c3d4e5f67890

  # Last week's deletions in one namespace, for a spreadsheet
  kubectl volumeledger history -n shop --since 7d -o csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || slices.Contains(args, "") {
				return errors.New("give one name that is not empty, such as NAMESPACE/CLAIM or a volume handle, or none for all deletions")
			}
			return nil
		},
		ValidArgsFunction: s.completeDeleted,
		RunE: func(cmd *cobra.Command, args []string) error {
			if query.namespace = *s.flags.Namespace; len(args) > 0 {
				query.target = args[0]
			}
			return s.showHistory(cmd.Context(), query, output)
		},
	}
	addDriverFlag(cmd, s, &query.driver)
	cmd.Flags().Var(&query.since, "since", "Only deletions within a duration such as 90m or 7d, or from a date (in UTC) or an RFC 3339 time")
	output.addTableFlag(cmd)
	return cmd
}

func (s *session) showHistory(ctx context.Context, query historyQuery, output format) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	all, err := c.listDeletions(ctx, query.driver)
	switch {
	case apierrors.IsNotFound(err):
		return errors.New("this cluster has no VolumeDeletion CRD: check the context, or install the volume-ledger chart")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask for that right, which the chart's viewer and operator roles have", err)
	case err != nil:
		return err
	case len(all) == 0 && query.driver != "":
		if err := c.checkDriverWithoutDeletions(ctx, query.driver); err != nil {
			return err
		}
	}

	found := &deletionHistory{Items: []deletedVolume{}, now: time.Now()}
	for _, d := range slices.Backward(all) {
		if d.Unreadable != "" {
			say(s.ErrOut, "WARNING: %s", d.Unreadable)
		}
		if query.matches(d) {
			found.Items = append(found.Items, newDeletedVolume(d))
		}
	}
	if len(found.Items) == 0 {
		name := "NAME"
		if query.target != "" {
			name = shellWord(query.target)
		}
		// explain takes a claim as pvc/NAME. A path or a handle has more slashes, or other characters.
		if namespace, claim, ok := splitClaimName(query.target); ok {
			name = "pvc/" + claim + " -n " + namespace
		} else if query.namespace != "" {
			name += " -n " + shellWord(query.namespace)
		}
		say(s.ErrOut, "No deletion is recorded %s.", query)
		say(s.ErrOut, historyRetention)
		say(s.ErrOut, "For a volume that still exists, run: %s explain %s", s.invocation(), name)
	}
	return output.printTable(s.Out, found)
}

// historyQuery picks deletions. The zero value picks all.
type historyQuery struct {
	target, driver, namespace string
	since                     sinceFlag
}

// matches leaves the driver to the API server.
func (q historyQuery) matches(d *ledgerv1.VolumeDeletion) bool {
	return (q.target == "" || namesDeletion(q.target, "", d)) &&
		(q.namespace == "" || d.Spec.Claim != nil && d.Spec.Claim.Namespace == q.namespace) &&
		!deletionTime(d).Before(q.since.start)
}

// String says what was searched.
func (q historyQuery) String() string {
	var parts []string
	if q.target != "" {
		parts = append(parts, fmt.Sprintf("for a claim, PersistentVolume, intent or volume handle %.300q", q.target))
	}
	if q.namespace != "" {
		parts = append(parts, fmt.Sprintf("in namespace %q", q.namespace))
	} else {
		parts = append(parts, "in any namespace")
	}
	if q.driver != "" {
		parts = append(parts, "with the driver "+q.driver)
	}
	if q.since.given != "" {
		parts = append(parts, "since "+q.since.start.UTC().Format(time.RFC3339))
	}
	return strings.Join(parts, " ")
}

// sinceFlag is the value of --since.
type sinceFlag struct {
	given string
	start time.Time
}

func (f *sinceFlag) String() string { return f.given }

func (f *sinceFlag) Type() string { return "when" }

func (f *sinceFlag) Set(value string) error {
	now := time.Now()
	if span, err := model.ParseDuration(value); err == nil {
		f.start = now.Add(-time.Duration(span))
	} else if f.start, err = time.Parse(time.DateOnly, value); err != nil {
		if f.start, err = time.Parse(time.RFC3339, value); err != nil {
			return errors.New("give a duration such as 90m or 7d, a date such as 2026-01-05, or a time such as 2026-01-05T10:00:00Z")
		}
	}
	if !f.start.Before(now) {
		return fmt.Errorf("give a time in the past: it is now %s", now.UTC().Format(time.RFC3339))
	}
	f.given = value
	return nil
}

// checkDriverWithoutDeletions keeps a misspelt --driver from passing for one that has
// deleted nothing. It makes do with the kinds that the operator may list.
func (c *cluster) checkDriverWithoutDeletions(ctx context.Context, driver string) error {
	checked, unchecked := []string{"VolumeDeletion"}, []string(nil)
	for _, kind := range []struct {
		name  string
		names func() (bool, error)
	}{
		{"StorageClass", func() (bool, error) {
			classes, err := c.listClasses(ctx)
			return slices.ContainsFunc(classes, func(class *storagev1.StorageClass) bool { return classpolicy.DriverOf(class) == driver }), err
		}},
		{"intent", func() (bool, error) {
			list, err := c.intents.List(ctx, metav1.ListOptions{FieldSelector: driverSelector(driver), Limit: 1})
			return err == nil && len(list.Items) > 0, err
		}},
		{"PersistentVolume", func() (bool, error) {
			pvs, err := listAll[*corev1.PersistentVolume](ctx, "PersistentVolumes", c.kube.CoreV1().PersistentVolumes().List)
			return slices.ContainsFunc(pvs, func(pv *corev1.PersistentVolume) bool { return volumeid.Of(pv).Driver == driver }), err
		}},
	} {
		switch named, err := kind.names(); {
		case named:
			return nil
		case apierrors.IsForbidden(err):
			unchecked = append(unchecked, kind.name)
		case err == nil || apierrors.IsNotFound(err):
			checked = append(checked, kind.name)
		default:
			return fmt.Errorf("driver %q has no recorded deletion, and its spelling cannot be checked: %w", driver, err)
		}
	}
	var doubt string
	if len(unchecked) > 0 {
		doubt = ", and you may not list any " + orList(unchecked)
	}
	return fmt.Errorf("no %s names the driver %q%s: check its spelling, and the context", orList(checked), driver, doubt)
}

// completeDeleted offers the claims whose volumes were deleted.
func (s *session) completeDeleted(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return s.offerFromCluster(cmd, typed, func(ctx context.Context, c *cluster) (claims []string, _ error) {
		all, err := c.listDeletions(ctx, "")
		for _, d := range all {
			if claim := d.Spec.Claim; claim != nil && (historyQuery{namespace: *s.flags.Namespace}).matches(d) {
				claims = append(claims, claim.Namespace+"/"+claim.Name)
			}
		}
		return claims, err
	})
}
