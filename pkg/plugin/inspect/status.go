// Package inspect has the commands that only read: status, explain and history.
package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

var phases = []ledgerv1.Phase{ledgerv1.PhasePending, ledgerv1.PhaseBound, ledgerv1.PhaseOrphaned, ledgerv1.PhaseRetained}

// NewStatus returns the command status.
func NewStatus(s *cli.Session) *cobra.Command {
	var (
		format   output.Format
		driver   string
		exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Count volumes and bytes, and show what is unused, what waits and what needs attention",
		Long: `Count each driver's volumes and bytes. Show what is unused and still billed, what waits for a
deletion delay or a pause, which claims wait for a volume, and what needs attention. It covers all
namespaces, whatever -n says.

Each volume is in one row. SIZE (confirmedBytes in JSON) counts volumes that are known to exist.
MAY NOT EXIST (possibleBytes) counts those that may never have been created, or may have been
deleted. In JSON, a driver's inUse, provisioning and unused add up to all of its volumes. Its phases
count intents, where Bound means any volume that has a PersistentVolume.

These need attention: held volumes, unreadable intents, failing calls, a claim that has waited for
5 minutes, an intent that has been Pending for 15, a deletion that is 5 minutes late, a reservation
that is a day old, a volume whose node is gone, and a lost claim or PersistentVolume that no sidecar
has noticed. The help of explain lists the reasons.

Intents are deleted with their cluster, so run this with --exit-code before a teardown. The exit
status then says what would be left on the backend:

  0  nothing that was provisioned for this cluster or has an intent
  1  unknown: the check failed, or nothing in the cluster names the driver of --driver
  2  pending or orphaned volumes, those of unreadable intents, or Released ones that are to be
     deleted, even if a delay, a pause or a hold keeps them for now
  3  only volumes that are in use or were retained on purpose`,
		Example: `  kubectl volumeledger status

  # Tear the cluster down only if it leaves no volume behind
  kubectl volumeledger status --exit-code && terraform destroy`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.IgnoreNamespace("status")
			_, cluster, err := s.Read(cmd.Context(), driver)
			if err != nil {
				return err
			}
			summary := summarize(cluster, driver, s.Invocation())
			if err := format.Print(s.Out, summary); err != nil || !exitCode {
				return err
			}
			return summary.teardownError()
		},
	}
	cli.AddDriverFlag(cmd, s, &driver)
	cli.AddOutputFlag(cmd, &format)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "Exit with 2 or 3 if any volume would outlive the cluster, and say how to delete it")
	return cmd
}

// tally adds up volumes. It counts the bytes of those that are known to exist apart from those that may not.
type tally struct {
	Volumes        int   `json:"volumes"`
	ConfirmedBytes int64 `json:"confirmedBytes"`
	PossibleBytes  int64 `json:"possibleBytes"`

	onHold int
}

func (t *tally) add(v volumes.Volume) {
	sum := &t.PossibleBytes
	if v.Exists {
		sum = &t.ConfirmedBytes
	}
	// The sum must not overflow, and anyone who may create a claim can ask for exbibytes.
	*sum += min(max(v.Spec.Size.Value(), 0), math.MaxInt64-*sum)
	t.Volumes++
	if v.Spec.Hold {
		t.onHold++
	}
}

// group is the volumes of a driver that have the same reason.
type group struct {
	Reason ledgerv1.Reason `json:"reason"`
	tally
	Oldest      string      `json:"oldest"`
	OldestSince metav1.Time `json:"oldestSince"`
	// NextDeletion is when the first of them is due, if any is to be deleted.
	NextDeletion *metav1.Time `json:"nextDeletion,omitempty"`
	// Command shows the oldest volume or, if they all have the same Cause, forgets them all.
	Command string `json:"command"`
	// Cause is the driver's error after which each of these requests was replaced.
	Cause string `json:"cause,omitempty"`
}

type groups []*group

func (all *groups) add(reason ledgerv1.Reason, v volumes.Volume, invocation cli.Invocation) {
	i, found := slices.BinarySearchFunc(*all, reason, func(g *group, reason ledgerv1.Reason) int { return cmp.Compare(g.Reason, reason) })
	if !found {
		*all = slices.Insert(*all, i, &group{Reason: reason, Cause: causeOf(v)})
	}
	g := (*all)[i]
	if g.Volumes == 0 || v.StateSince().Before(g.OldestSince.Time) {
		g.Oldest, g.OldestSince, g.Command = v.Name, metav1.NewTime(v.StateSince()), string(invocation)+" explain "+v.Name
		if !v.HasIntent() || reason == ledgerv1.ReasonReleasedNotDeleted {
			g.Command = invocation.Kubectl() + " describe pv " + v.PV.Name
		}
	}
	if !v.DueAt.IsZero() && (g.NextDeletion == nil || v.DueAt.Before(g.NextDeletion.Time)) {
		g.NextDeletion = new(metav1.NewTime(v.DueAt))
	}
	if causeOf(v) != g.Cause {
		g.Cause = ""
	}
	g.add(v)
}

// causeOf is the error after which a request was replaced. The volume's name is taken out, so that the errors of
// different claims compare equal.
func causeOf(v volumes.Volume) string {
	if v.Reason != ledgerv1.ReasonPossibleDuplicate || v.Stage().HasHandle() || v.Spec.VolumeName == "" {
		return ""
	}
	return strings.ReplaceAll(v.Spec.SupersededAfter, v.Spec.VolumeName, "NAME")
}

type waitingClaim struct {
	Claim string      `json:"claim"`
	Since metav1.Time `json:"since"`
}

type driverSummary struct {
	Driver string                    `json:"driver"`
	Phases map[ledgerv1.Phase]*tally `json:"phases"`
	// Released and Unrecorded count PersistentVolumes, which may also be among the phases.
	Released   tally `json:"released"`
	Unrecorded tally `json:"unrecorded"`
	// OnHold counts the intents of any phase that an operator holds.
	OnHold tally `json:"onHold"`
	// Each volume is counted in exactly one of InUse, Provisioning and Unused.
	InUse         tally          `json:"inUse"`
	Provisioning  tally          `json:"provisioning"`
	Unused        groups         `json:"unused"`
	NeedsPerson   groups         `json:"needsPerson"`
	WaitingClaims []waitingClaim `json:"waitingClaims"`

	total tally
}

type summary struct {
	Drivers []*driverSummary `json:"drivers"`
	// Unsettled counts volumes that are pending, orphaned or still to be deleted.
	Unsettled int `json:"unsettled"`
	// Kept counts the others: in use, or retained on purpose.
	Kept       int                    `json:"kept"`
	Unused     tally                  `json:"unused"`
	Pauses     []volumes.PauseSummary `json:"pauses"`
	NotChecked []string               `json:"notChecked"`

	now        time.Time
	invocation cli.Invocation
	// driverFlag repeats --driver in the commands that are suggested.
	driverFlag string
}

func summarize(cluster *volumes.Cluster, only string, invocation cli.Invocation) summary {
	total := summary{Drivers: []*driverSummary{}, Pauses: []volumes.PauseSummary{}, now: cluster.Now, invocation: invocation}
	if only != "" {
		total.driverFlag = " --driver " + output.ShellQuote(only)
	}
	drivers := map[string]*driverSummary{}
	of := func(driver string) *driverSummary {
		if drivers[driver] == nil {
			drivers[driver] = &driverSummary{Driver: driver, Phases: map[ledgerv1.Phase]*tally{}, Unused: groups{}, NeedsPerson: groups{}, WaitingClaims: []waitingClaim{}}
			for _, phase := range phases {
				drivers[driver].Phases[phase] = &tally{}
			}
		}
		return drivers[driver]
	}
	var static int
	for _, v := range cluster.OfDriver(only) {
		if !v.HasIntent() && !v.PV.Dynamic && !v.Unused() {
			static++
		} else {
			total.add(of(v.Spec.Driver), v)
		}
	}
	for _, claim := range cluster.WaitingClaims() {
		if driver := claim.Request.Driver; driver == cmp.Or(only, driver) {
			of(driver).WaitingClaims = append(of(driver).WaitingClaims, waitingClaim{claim.Key.String(), metav1.NewTime(claim.Request.Since)})
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(drivers)) {
		drivers[driver].finish(invocation)
		total.Drivers = append(total.Drivers, drivers[driver])
	}
	for _, pause := range cluster.PausesOf(only) {
		total.Pauses = append(total.Pauses, volumes.SummarizePause(pause))
	}
	total.NotChecked = notChecked(cluster, only, static)
	return total
}

func (s *summary) add(d *driverSummary, v volumes.Volume) {
	d.total.add(v)
	switch {
	case v.Unused():
		d.Unused.add(v.Reason, v, s.invocation)
		s.Unused.add(v)
	case v.Phase == ledgerv1.PhasePending:
		d.Provisioning.add(v)
	default:
		d.InUse.add(v)
	}
	if v.NeedsPerson {
		d.NeedsPerson.add(cmp.Or(v.Reason, ledgerv1.ReasonCreating), v, s.invocation)
	}
	if !v.InUseOrRetained() {
		s.Unsettled++
	} else if v.HasIntent() || v.PV.Dynamic {
		s.Kept++
	}

	if v.HasIntent() {
		d.Phases[v.Phase] = cmp.Or(d.Phases[v.Phase], &tally{})
		d.Phases[v.Phase].add(v)
	} else if v.PV.Dynamic && !v.AwaitsReclaim() {
		d.Unrecorded.add(v)
	}
	if v.FollowsPV() && v.PV.Released() {
		d.Released.add(v)
	}
	if v.Spec.Hold {
		d.OnHold.add(v)
	}
}

func (d *driverSummary) finish(invocation cli.Invocation) {
	slices.SortFunc(d.WaitingClaims, func(a, b waitingClaim) int {
		return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(a.Claim, b.Claim))
	})
	for _, g := range d.NeedsPerson {
		if g.Cause != "" {
			g.Command = fmt.Sprintf("%s forget --driver %s --reason %s", invocation, output.ShellQuote(d.Driver), g.Reason)
		}
	}
}

func notChecked(cluster *volumes.Cluster, only string, static int) []string {
	left := []string{"volumes on the backend that nothing in this cluster names"}
	if static > 0 {
		left = append(left, output.Count(static, "static PersistentVolume")+" in use")
	}
	var others int
	for _, pv := range cluster.PVs {
		if only == "" && volumeid.Of(pv).Driver == "" {
			others++
		}
	}
	if others > 0 {
		left = append(left, output.Count(others, "PersistentVolume")+" of no CSI driver")
	}
	if len(cluster.Forbidden) > 0 {
		left = append(left, "what the warnings above name")
	}
	return left
}

// claimsOverdue reports whether a claim has waited so long that someone should look into it.
func (d *driverSummary) claimsOverdue(now time.Time) bool {
	return len(d.WaitingClaims) > 0 && now.Sub(d.WaitingClaims[0].Since.Time) >= standing.ClaimPatience
}
