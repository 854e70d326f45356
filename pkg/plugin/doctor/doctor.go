// Package doctor is the command that checks an installation.
//
// Invariant: it changes nothing, and a check that cannot run counts as failed.
package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/preflight"
)

// New returns the command doctor.
func New(s *cli.Session) *cobra.Command {
	var (
		format   output.Format
		driver   string
		accounts []string
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the CRDs, the sidecars' permissions and Leases, and what happens to each class's orphans",
		Long: `Check the installation, and say for each class what happens to its orphans and Released volumes.
It changes nothing. The exit status is 1 if a check fails or cannot run; warnings do not change it.

  CRD       fails if a CRD is missing, or older than the plugin
  RBAC      fails if a sidecar's service account does not exist, or lacks a permission that every
            sidecar needs; warns if it lacks one for topology, attaching or cloning
  Lease     fails if our sidecar's Lease has expired, if another provisioner was the last to lead a
            driver that has intents, or if two lead at once; warns of intents with no Lease
  Coverage  warns of a CSI driver that does not use our sidecar, or has PVs with no intent
  Class     says whether orphans are deleted or held, and which parameter, annotation, policy or
            flag decides; warns if they are held as SharedData, or the orphan policy is misspelt
  Delay     fails if a provisioner would not obey a class's deletion delay; warns of a delay that
            is not a duration, is set on a claim, or will end in a hold
  Pause     warns if deletions are paused
  Intent    fails if an intent cannot be read

The sidecar's flags are read from its Lease, and the age of a Lease is measured by your machine's
clock. --driver narrows every check but CRD and RBAC.

Permissions: also list on leases and clusterrolebindings, get on serviceaccounts, and create on
subjectaccessreviews.`,
		Example: `  kubectl volumeledger doctor

  # Before swapping the image: does the driver's account have the permissions that the sidecar needs?
  kubectl volumeledger doctor --driver ebs.csi.aws.com --service-account kube-system/ebs-csi-controller-sa`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := s.Connect()
			if err != nil {
				return err
			}
			named := make([]types.NamespacedName, len(accounts))
			for i, account := range accounts {
				if named[i], err = s.ParseName("service-account", account); err != nil {
					return err
				}
			}
			found, err := runChecks(cmd.Context(), c, driver, named, s.Invocation())
			if err != nil {
				return err
			}
			if err := format.Print(s.Out, found); err != nil {
				return err
			}
			return found.err()
		},
	}
	cli.AddDriverFlag(cmd, s, &driver)
	cli.AddOutputFlag(cmd, &format)
	cmd.Flags().StringSliceVar(&accounts, "service-account", nil, "Check these accounts, as NAMESPACE/NAME (default: those bound to the chart's sidecar role)")
	return cmd
}

type severity string

const (
	severityOK      severity = "OK"
	severityWarning severity = "Warning"
	severityFailed  severity = "Failed"
)

type topic string

const (
	topicCRD      topic = "CRD"
	topicRBAC     topic = "RBAC"
	topicLease    topic = "Lease"
	topicCoverage topic = "Coverage"
	topicClass    topic = "Class"
	topicDelay    topic = "Delay"
	topicPause    topic = "Pause"
	topicIntent   topic = "Intent"
)

type finding struct {
	Check   topic    `json:"check"`
	Subject string   `json:"subject"`
	Result  severity `json:"result"`
	Message string   `json:"message"`
}

type findings struct {
	Items []finding `json:"items"`
}

func (f *findings) add(check topic, subject string, result severity, format string, args ...any) {
	f.Items = append(f.Items, finding{check, output.Line(subject), result, output.Line(fmt.Sprintf(format, args...))})
}

func (f *findings) WriteText(out io.Writer) {
	table := output.NewTable("RESULT", "CHECK", "SUBJECT", "MESSAGE")
	for _, item := range f.Items {
		table.Add(string(item.Result), string(item.Check), item.Subject, item.Message)
	}
	table.Print(out)
}

func (f *findings) err() error {
	passed := func(item finding) bool { return item.Result != severityFailed }
	if failed := len(slices.DeleteFunc(slices.Clone(f.Items), passed)); failed > 0 {
		return fmt.Errorf("%s failed", output.Count(failed, "check"))
	}
	return nil
}

func runChecks(ctx context.Context, c *volumes.Client, only string, accounts []types.NamespacedName, invocation cli.Invocation) (*findings, error) {
	cluster, err := c.Read(ctx)
	if err != nil {
		return nil, err
	}
	if err := cluster.CheckDriver(only); err != nil {
		return nil, err
	}

	f := &findings{}
	crd := ledgerv1.Resource(ledgerv1.Plural).String()
	if err := preflight.CheckCRD(ctx, c.Config); err != nil {
		f.add(topicCRD, crd, severityFailed, "%v", err)
	} else {
		f.add(topicCRD, crd, severityOK, "installed, and as new as this release")
	}
	for _, d := range cluster.Drivers(only) {
		if d.ReadLeases(ctx, c) {
			f.checkLease(d, time.Now())
			f.checkCoverage(d, time.Now())
		} else {
			f.add(topicLease, d.Name, severityFailed, "not checked: %v", d.LeaseErr)
		}
		for _, v := range d.Unreadable {
			f.add(topicIntent, v.Name, severityFailed, "%s", v.Unreadable)
		}
		for _, class := range d.Classes {
			f.checkClass(d, class, invocation)
			f.checkDelay(d, class, invocation)
		}
	}
	f.checkControls(cluster, only, invocation)
	f.checkAccounts(ctx, c, accounts)
	return f, ctx.Err()
}
