package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/election"
	"github.com/volume-ledger/volume-ledger/pkg/preflight"
)

func newDoctor(s *session) *cobra.Command {
	var (
		output   format
		driver   string
		accounts []string
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the CRDs, the sidecars' rights and leases, and what becomes of each class's orphans",
		Long: `Check that the CRD is installed and current, that the sidecars' service accounts have
the rights they need, who holds each driver's Lease, which drivers the ledger does not
cover, and for each class its deletion delay, and whether its orphans are deleted or held.

It changes nothing, and exits with 1 if a check fails or cannot run. Warnings do not change the exit status.`,
		Example: `  kubectl volumeledger doctor

  # Before swapping the image: has the driver's account all that the sidecar needs?
  kubectl volumeledger doctor --driver ebs.csi.aws.com --service-account kube-system/ebs-csi-controller-sa`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := s.connect()
			if err != nil {
				return err
			}
			named := make([]types.NamespacedName, len(accounts))
			for i, account := range accounts {
				if named[i], err = s.parseName("service-account", account); err != nil {
					return err
				}
			}
			found, err := examine(cmd.Context(), c, driver, named, s.invocation())
			if err != nil {
				return err
			}
			if err := output.print(s.Out, found); err != nil {
				return err
			}
			return found.err()
		},
	}
	addDriverFlag(cmd, s, &driver)
	output.addFlag(cmd)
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
	f.Items = append(f.Items, finding{check, line(subject), result, line(fmt.Sprintf(format, args...))})
}

func (f *findings) writeText(out io.Writer) {
	rows := [][]string{{"RESULT", "CHECK", "SUBJECT", "MESSAGE"}}
	for _, item := range f.Items {
		rows = append(rows, []string{string(item.Result), string(item.Check), item.Subject, item.Message})
	}
	writeTable(out, rows)
}

func (f *findings) err() error {
	passed := func(item finding) bool { return item.Result != severityFailed }
	if failed := len(slices.DeleteFunc(slices.Clone(f.Items), passed)); failed > 0 {
		return fmt.Errorf("%s failed", count(failed, "check"))
	}
	return nil
}

func examine(ctx context.Context, c *cluster, only string, accounts []types.NamespacedName, invocation string) (*findings, error) {
	found, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	if err := found.checkDriver(only); err != nil {
		return nil, err
	}

	f := &findings{}
	crd := ledgerv1.Resource(ledgerv1.Plural).String()
	if err := preflight.CheckCRD(ctx, c.config); err != nil {
		f.add(topicCRD, crd, severityFailed, "%v", err)
	} else {
		f.add(topicCRD, crd, severityOK, "installed, and as new as this release")
	}
	for _, d := range gatherDrivers(found, only) {
		if d.readLeases(ctx, c) {
			f.checkLease(d, time.Now())
			f.checkCoverage(d, time.Now())
		} else {
			f.add(topicLease, d.name, severityFailed, "not checked: %v", d.leaseErr)
		}
		for _, r := range d.unreadable {
			f.add(topicIntent, r.Name, severityFailed, "%s", r.Unreadable)
		}
		for _, class := range d.classes {
			f.checkClass(d, class, invocation)
			f.checkDelay(d, class, invocation)
		}
	}
	f.checkControls(found, only, invocation)
	f.checkAccounts(ctx, c, accounts)
	return f, ctx.Err()
}

func (f *findings) checkLease(d *driverFacts, now time.Time) {
	if len(d.leases) == 0 {
		if d.intents > 0 && !d.perNode {
			f.add(topicLease, d.name, severityWarning, "there is none, although every sidecar of this release takes one; look at the driver's controller pods, and at their image")
		}
		return
	}
	switch l := d.leases[0]; {
	case len(d.leases) > 1 && d.leases[1].live(now) && l.live(now):
		f.add(topicLease, d.name, severityFailed, "two provisioners lead at once, with the Leases %s and %s; stop one, or give both the same --leader-election-namespace", l, d.leases[1])
	case l.ours() && l.live(now):
		f.add(topicLease, d.name, severityOK, "our sidecar %s holds %s", l.holder(), l)
	case l.ours():
		f.add(topicLease, d.name, severityFailed, "no sidecar has renewed %s for %s, so nothing is provisioned or cleaned up; look at the driver's controller pods", l, age(l.renewed(), now))
	case d.intents == 0:
		// A driver that never had our sidecar is a matter of coverage.
	default:
		f.add(topicLease, d.name, severityFailed, "another provisioner, %s, was the last to hold %s, so nobody attends the driver's intents; put our image back, or run `eject`", cmp.Or(l.holder(), "now stopped"), l)
	}
}

func (f *findings) checkCoverage(d *driverFacts, now time.Time) {
	ours := len(d.leases) > 0 && d.leases[0].ours()
	const mend = "replace its csi-provisioner image with ours"
	switch {
	case !ours && len(d.leases) > 0 && d.leases[0].live(now):
		f.add(topicCoverage, d.name, severityWarning, "not covered: another provisioner leads, and its leaks go unseen; %s", mend)
	case !ours && d.intents == 0 && d.unrecorded > 0:
		f.add(topicCoverage, d.name, severityWarning, "not covered: it has %s and no intent; %s", count(d.unrecorded, "PersistentVolume"), mend)
	case !ours && d.intents == 0:
		f.add(topicCoverage, d.name, severityWarning, "no sign of our sidecar; unless each node runs its own, which takes no Lease, %s", mend)
	case d.unrecorded > 0:
		f.add(topicCoverage, d.name, severityWarning, "no intent follows %s; a running sidecar adopts them in moments, so check that the image is still ours", count(d.unrecorded, "PersistentVolume"))
	default:
		f.add(topicCoverage, d.name, severityOK, "%s, and no provisioned PersistentVolume without one", count(d.intents, "intent"))
	}
}

// flags are the sidecar's as its Lease gives them, and otherwise the defaults.
func (d *driverFacts) flags() (_ classpolicy.Flags, known bool) {
	if len(d.leases) > 0 {
		if holder, known := election.HolderOf(d.leases[0].Lease); known {
			return holder.Flags, true
		}
	}
	return classpolicy.Flags{OrphanPolicy: ledgerv1.OrphanPolicyDelete, VolumeNamePrefix: "pvc", VolumeNameUUIDLength: -1}, false
}

func (f *findings) checkClass(d *driverFacts, class *storagev1.StorageClass, invocation string) {
	const annotation = ledgerv1.OrphanPolicyAnnotation
	flags, known := d.flags()
	terms, result := classpolicy.Of(d.name, class, nil, flags), severityOK
	var causes []string
	if terms.Shares() {
		result, causes = severityWarning, append(causes, "as SharedData, because "+terms.Cause)
		if flags.ExtraCreateMetadata = true; !known && !classpolicy.Of(d.name, class, nil, flags).Shares() {
			causes[0] += ", unless the sidecar has --extra-create-metadata, which no Lease tells"
		}
	}
	if value := class.Annotations[annotation]; terms.Orphan == ledgerv1.OrphanPolicyHold {
		causes = append(causes, fmt.Sprintf("as PolicyHold, because its annotation %s is %q", annotation, value))
		if value != string(terms.Orphan) {
			result, causes[len(causes)-1] = severityWarning, causes[len(causes)-1]+", which counts as Hold"
		}
	}
	if terms.Retains() {
		causes = append(causes, "as RetainPolicy, because its reclaim policy is "+string(terms.Reclaim))
	}
	var end string
	if len(causes) > 0 {
		end = "; if each volume has data of its own and they may go, run: " + vouching(invocation, class.Name)
	}
	if flags.OrphanPolicy != ledgerv1.OrphanPolicyDelete {
		causes = append(causes, "as PolicyHold, because the sidecar has --orphan-policy=Hold")
	}
	switch {
	case len(causes) > 0:
		f.add(topicClass, class.Name, result, "orphans are held %s%s", strings.Join(causes, ", and "), end)
	case terms.Cause != "":
		f.add(topicClass, class.Name, result, "orphans are deleted, because its annotation %s vouches for it, although %s", annotation, terms.Cause)
	case known:
		f.add(topicClass, class.Name, result, "orphans are deleted, because each volume has data of its own")
	default:
		f.add(topicClass, class.Name, result, "orphans are deleted, because each volume has data of its own, unless the sidecar has --orphan-policy=Hold")
	}
}
