package inspect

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
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const historyRetention = "Records are kept for 30 days, and at most 10,000 for a driver."

// NewHistory returns the command history.
func NewHistory(s *cli.Session) *cobra.Command {
	var (
		format output.Format
		query  historyQuery
	)
	cmd := &cobra.Command{
		Use:   "history [NAME]",
		Short: "Show which volumes were deleted, when, why and on whose order",
		Long: `Show which volumes were deleted, when, why and on whose order, the newest last.
` + historyRetention + `

NAME is NAMESPACE/CLAIM, pvc/NAME, pv/NAME, the bare name of a claim, a PersistentVolume or an
intent, a volume handle, or the disk ID that a handle ends in. All namespaces are searched unless -n
is given. If nothing matches, it says what it searched, and exits with 0.

-o wide adds the class, the driver and the PersistentVolume. CSV, and the items of JSON and YAML,
have the fields deletedAt, namespace, claim, bytes, reason, orderedBy, why, storageClass, driver,
persistentVolume, intent, volumeHandle and record. So that a spreadsheet runs no formula, CSV has an
apostrophe before any =, +, - or @ that starts a cell or follows a semicolon.

The name under ORDERED BY is what the operator's client stated. For proof, see the API server's
audit log.

Permissions: only list on volumedeletions.`,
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
		ValidArgsFunction: completeDeleted(s),
		RunE: func(cmd *cobra.Command, args []string) error {
			query.namespace = *s.Flags.Namespace
			if len(args) > 0 {
				query.target = args[0]
			}
			return showHistory(cmd.Context(), s, query, format)
		},
	}
	cli.AddDriverFlag(cmd, s, &query.driver)
	cmd.Flags().Var(&query.since, "since", "Only deletions within a duration such as 90m or 7d, or from a date (in UTC) or an RFC 3339 time")
	cli.AddOutputChoices(cmd, &format, "Print more columns, or for a spreadsheet or a script: ", output.Wide, output.CSV, output.JSON, output.YAML)
	return cmd
}

func showHistory(ctx context.Context, s *cli.Session, query historyQuery, format output.Format) error {
	c, err := s.Connect()
	if err != nil {
		return err
	}
	all, err := listDeletions(ctx, c, query.driver)
	switch {
	case apierrors.IsNotFound(err):
		return errors.New("this cluster has no VolumeDeletion CRD: check the context, or install the volume-ledger chart")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask for that permission, which the chart's viewer and operator roles have", err)
	case err != nil:
		return err
	case len(all) == 0 && query.driver != "":
		if err := checkDriverWithoutDeletions(ctx, c, query.driver); err != nil {
			return err
		}
	}

	found := &deletionHistory{Items: []deletedVolume{}, now: time.Now()}
	for _, d := range slices.Backward(all) {
		if d.Unreadable != "" {
			output.Linef(s.ErrOut, "WARNING: %s", d.Unreadable)
		}
		if query.matches(d) {
			found.Items = append(found.Items, newDeletedVolume(d))
		}
	}
	if len(found.Items) == 0 {
		name := "NAME"
		if query.target != "" {
			name = output.ShellQuote(query.target)
		}
		// explain takes a claim as pvc/NAME. A path or a handle has more slashes, or other characters.
		if namespace, claim, ok := volumes.SplitClaimName(query.target); ok {
			name = "pvc/" + claim + " -n " + namespace
		} else if query.namespace != "" {
			name += " -n " + output.ShellQuote(query.namespace)
		}
		output.Linef(s.ErrOut, "No deletion is recorded %s.", query)
		output.Linef(s.ErrOut, historyRetention)
		output.Linef(s.ErrOut, "For a volume that still exists, run: %s explain %s", s.Invocation(), name)
	}
	return format.PrintTable(s.Out, found)
}

// historyQuery selects deletions. The zero value selects all.
type historyQuery struct {
	target, driver, namespace string
	since                     sinceFlag
}

// matches does not check the driver, because the API server has filtered by it.
func (q historyQuery) matches(d *ledgerv1.VolumeDeletion) bool {
	return (q.target == "" || refersTo(q.target, "", d)) &&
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

// checkDriverWithoutDeletions fails for a driver that nothing in the cluster names. Otherwise a misspelt --driver would
// look like a driver that has deleted nothing. It skips the kinds that the operator may not list.
func checkDriverWithoutDeletions(ctx context.Context, c *volumes.Client, driver string) error {
	checked, unchecked := []string{"VolumeDeletion"}, []string(nil)
	for _, kind := range []struct {
		name  string
		names func() (bool, error)
	}{
		{"StorageClass", func() (bool, error) {
			classes, err := c.ListClasses(ctx)
			return slices.ContainsFunc(classes, func(class *storagev1.StorageClass) bool { return classpolicy.DriverOf(class) == driver }), err
		}},
		{"intent", func() (bool, error) {
			list, err := c.Intents.List(ctx, metav1.ListOptions{FieldSelector: driverSelector(driver), Limit: 1})
			return err == nil && len(list.Items) > 0, err
		}},
		{"PersistentVolume", func() (bool, error) {
			pvs, err := volumes.ListAll[*corev1.PersistentVolume](ctx, "PersistentVolumes", c.Kube.CoreV1().PersistentVolumes().List)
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
		doubt = ", and you may not list any " + output.OrList(unchecked)
	}
	return fmt.Errorf("no %s names the driver %q%s: check its spelling, and the context", output.OrList(checked), driver, doubt)
}

// completeDeleted completes the names of claims whose volumes were deleted.
func completeDeleted(s *cli.Session) cobra.CompletionFunc {
	return cli.FirstArgumentOnly(s.CompleteFromCluster(func(ctx context.Context, c *volumes.Client, _ string) (claims []string, _ error) {
		all, err := listDeletions(ctx, c, "")
		for _, d := range all {
			if claim := d.Spec.Claim; claim != nil && (historyQuery{namespace: *s.Flags.Namespace}).matches(d) {
				claims = append(claims, volumes.ClaimName(claim))
			}
		}
		return claims, err
	}))
}
