package plugin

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
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

var phases = []ledgerv1.Phase{ledgerv1.PhasePending, ledgerv1.PhaseBound, ledgerv1.PhaseOrphaned, ledgerv1.PhaseRetained}

func newStatus(s *session) *cobra.Command {
	var (
		output   format
		driver   string
		exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Count volumes and bytes, and show what is unused, what waits and what needs a person",
		Long: `Count each driver's volumes and bytes, and show what is unused and still billed, what
waits for a delay or a pause, which claims wait for a volume, and what needs a person.

The ledger ends with its cluster. With --exit-code the exit status says what a
teardown would leave on the backend:
  0  nothing
  2  pending or orphaned volumes, or Released ones that are still to be deleted
  3  only volumes that are in use or were retained on purpose`,
		Example: `  kubectl volumeledger status

  # Tear the cluster down only if it leaves no volume behind
  kubectl volumeledger status --exit-code && terraform destroy`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.ignoreNamespace("status")
			_, found, err := s.look(cmd.Context(), driver)
			if err != nil {
				return err
			}
			summary := summarize(found, driver, s.invocation())
			if err := output.print(s.Out, summary); err != nil || !exitCode {
				return err
			}
			return summary.teardownError()
		},
	}
	addDriverFlag(cmd, s, &driver)
	output.addFlag(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "Exit with 2 or 3 if any volume would outlive the cluster, and say how to delete it")
	return cmd
}

// tally keeps the bytes of volumes that are known to exist apart from those that may.
type tally struct {
	Volumes        int   `json:"volumes"`
	ConfirmedBytes int64 `json:"confirmedBytes"`
	PossibleBytes  int64 `json:"possibleBytes"`

	onHold int
}

func (t *tally) add(r record) {
	sum := &t.PossibleBytes
	if r.Exists {
		sum = &t.ConfirmedBytes
	}
	// Anyone who may create a claim can ask for exbibytes.
	*sum += min(max(r.Spec.Size.Value(), 0), math.MaxInt64-*sum)
	if t.Volumes++; r.Spec.Hold {
		t.onHold++
	}
}

// group is the volumes of a driver that have one reason.
type group struct {
	Reason ledgerv1.Reason `json:"reason"`
	tally
	Oldest      string      `json:"oldest"`
	OldestSince metav1.Time `json:"oldestSince"`
	// NextDeletion is when the first of them is due, if any is to be deleted.
	NextDeletion *metav1.Time `json:"nextDeletion,omitempty"`
	// Command looks into the oldest or, if they have one Cause, clears them all.
	Command string `json:"command"`
	// Cause is the driver's error that each of them followed.
	Cause string `json:"cause,omitempty"`
}

type groups []*group

func (all *groups) add(reason ledgerv1.Reason, r record, invocation string) {
	i, found := slices.BinarySearchFunc(*all, reason, func(g *group, reason ledgerv1.Reason) int { return cmp.Compare(g.Reason, reason) })
	if !found {
		*all = slices.Insert(*all, i, &group{Reason: reason, Cause: causeOf(r)})
	}
	g := (*all)[i]
	if g.Volumes == 0 || r.since().Before(g.OldestSince.Time) {
		g.Oldest, g.OldestSince, g.Command = r.Name, metav1.NewTime(r.since()), invocation+" explain "+r.Name
		if !r.hasIntent() || reason == ledgerv1.ReasonReleasedNotDeleted {
			g.Command = kubectl(invocation) + " describe pv " + r.pv.Name
		}
	}
	if !r.DueAt.IsZero() && (g.NextDeletion == nil || r.DueAt.Before(g.NextDeletion.Time)) {
		g.NextDeletion = new(metav1.NewTime(r.DueAt))
	}
	if causeOf(r) != g.Cause {
		g.Cause = ""
	}
	g.add(r)
}

// causeOf is the error after which a request was replaced, without what tells one claim's from another's.
func causeOf(r record) string {
	if r.Reason != ledgerv1.ReasonPossibleDuplicate || r.Spec.VolumeHandle != "" || r.Spec.VolumeName == "" {
		return ""
	}
	return strings.ReplaceAll(r.Spec.SupersededAfter, r.Spec.VolumeName, "NAME")
}

type waitingClaim struct {
	Claim string      `json:"claim"`
	Since metav1.Time `json:"since"`
}

type pauseSummary struct {
	Name  string      `json:"name"`
	By    string      `json:"by,omitempty"`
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
	// InUse, Provisioning and Unused have each volume once.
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
	Kept       int            `json:"kept"`
	Unused     tally          `json:"unused"`
	Pauses     []pauseSummary `json:"pauses"`
	NotChecked []string       `json:"notChecked"`

	now time.Time
	// driverFlag narrows a suggested command as this one was.
	invocation, driverFlag string
}

func summarize(found *survey, only, invocation string) summary {
	total := summary{Drivers: []*driverSummary{}, Pauses: []pauseSummary{}, now: found.Now, invocation: invocation}
	if only != "" {
		total.driverFlag = " --driver " + shellWord(only)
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
	for _, r := range found.volumes(only) {
		if !r.hasIntent() && !r.pv.Dynamic && !r.Unused() {
			static++
		} else {
			total.add(of(r.Spec.Driver), r)
		}
	}
	for _, claim := range found.WaitingClaims() {
		if driver := claim.Request.Driver; driver == cmp.Or(only, driver) {
			of(driver).WaitingClaims = append(of(driver).WaitingClaims, waitingClaim{claim.Key.String(), metav1.NewTime(claim.Request.Since)})
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(drivers)) {
		drivers[driver].finish(invocation)
		total.Drivers = append(total.Drivers, drivers[driver])
	}
	for _, pause := range found.pausesOf(only) {
		total.Pauses = append(total.Pauses, pauseSummary{pause.Name, pause.Spec.PausedBy, pause.CreationTimestamp})
	}
	total.NotChecked = notChecked(found, only, static)
	return total
}

func (s *summary) add(d *driverSummary, r record) {
	switch d.total.add(r); {
	case r.Unused():
		d.Unused.add(r.Reason, r, s.invocation)
		s.Unused.add(r)
	case r.Phase == ledgerv1.PhasePending:
		d.Provisioning.add(r)
	default:
		d.InUse.add(r)
	}
	if r.NeedsPerson {
		d.NeedsPerson.add(cmp.Or(r.Reason, ledgerv1.ReasonCreating), r, s.invocation)
	}
	if !r.settled() {
		s.Unsettled++
	} else if r.hasIntent() || r.pv.Dynamic {
		s.Kept++
	}

	if r.hasIntent() {
		d.Phases[r.Phase] = cmp.Or(d.Phases[r.Phase], &tally{})
		d.Phases[r.Phase].add(r)
	} else if r.pv.Dynamic && !r.reclaimed() {
		d.Unrecorded.add(r)
	}
	if r.bound() && r.pv.Released() {
		d.Released.add(r)
	}
	if r.Spec.Hold {
		d.OnHold.add(r)
	}
}

func (d *driverSummary) finish(invocation string) {
	slices.SortFunc(d.WaitingClaims, func(a, b waitingClaim) int {
		return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(a.Claim, b.Claim))
	})
	for _, g := range d.NeedsPerson {
		if g.Cause != "" {
			g.Command = fmt.Sprintf("%s forget --driver %s --reason %s", invocation, shellWord(d.Driver), g.Reason)
		}
	}
}

func notChecked(found *survey, only string, static int) []string {
	left := []string{"volumes on the backend that nothing in this cluster names"}
	if static > 0 {
		left = append(left, count(static, "static PersistentVolume")+" in use")
	}
	var others int
	for _, pv := range found.PVs {
		if only == "" && volumeid.Of(pv).Driver == "" {
			others++
		}
	}
	if others > 0 {
		left = append(left, count(others, "PersistentVolume")+" of no CSI driver")
	}
	if len(found.forbidden) > 0 {
		left = append(left, "what the warnings above name")
	}
	return left
}

// late reports claims that have waited for so long that they need a person.
func (d *driverSummary) late(now time.Time) bool {
	return len(d.WaitingClaims) > 0 && now.Sub(d.WaitingClaims[0].Since.Time) >= standing.ClaimPatience
}
