package plugin

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// The reasons of PersistentVolumes that are Released under the policy Delete, and still there.
const (
	reasonDeletionOverdue ledgerv1.Reason = "ReleasedNotDeleted"
	reasonReleasedOnHold  ledgerv1.Reason = "ReleasedOnHold"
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
		Short: "Count volumes and bytes by driver and phase, and show what needs a person",
		Long: `Count volumes and bytes by driver and phase, with Released PersistentVolumes and those
that no intent follows, and show what needs a person.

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
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "Exit with 2 or 3 if any volume would outlive the cluster")
	return cmd
}

// tally keeps the bytes of volumes that are known to exist apart from those that may.
type tally struct {
	Volumes        int   `json:"volumes"`
	ConfirmedBytes int64 `json:"confirmedBytes"`
	PossibleBytes  int64 `json:"possibleBytes"`
}

func (t *tally) add(bytes int64, confirmed bool) {
	sum := &t.PossibleBytes
	if confirmed {
		sum = &t.ConfirmedBytes
	}
	// Anyone who may create a claim can ask for exbibytes.
	*sum += min(max(bytes, 0), math.MaxInt64-*sum)
	t.Volumes++
}

func (t tally) cells() []string {
	return []string{strconv.Itoa(t.Volumes), byteSize(t.ConfirmedBytes), byteSize(t.PossibleBytes)}
}

// concern is the volumes of a driver that need a person for one reason.
type concern struct {
	Reason ledgerv1.Reason `json:"reason"`
	tally
	Oldest      string      `json:"oldest"`
	OldestSince metav1.Time `json:"oldestSince"`
	// Command looks into the oldest.
	Command string `json:"command"`
}

type driverSummary struct {
	Driver string                    `json:"driver"`
	Phases map[ledgerv1.Phase]*tally `json:"phases"`
	// Released and Unrecorded count PersistentVolumes, which may also be among the phases.
	Released   tally `json:"released"`
	Unrecorded tally `json:"unrecorded"`
	// OnHold counts the intents of any phase that an operator holds.
	OnHold      tally      `json:"onHold"`
	NeedsPerson []*concern `json:"needsPerson"`
}

type summary struct {
	Drivers []*driverSummary `json:"drivers"`
	// Unsettled counts volumes that are pending, orphaned or still to be deleted.
	Unsettled int `json:"unsettled"`
	// Kept counts the others: in use, or retained on purpose.
	Kept int `json:"kept"`

	now time.Time
}

func summarize(found *survey, only, invocation string) summary {
	total, drivers := summary{now: found.now}, map[string]*driverSummary{}
	of := func(driver string) *driverSummary {
		if drivers[driver] == nil {
			drivers[driver] = &driverSummary{Driver: driver, Phases: map[ledgerv1.Phase]*tally{}, NeedsPerson: []*concern{}}
			for _, phase := range phases {
				drivers[driver].Phases[phase] = &tally{}
			}
		}
		return drivers[driver]
	}
	for _, r := range found.where(func(r record) bool { return only == "" || r.Spec.Driver == only }) {
		d, bytes, confirmed := of(r.Spec.Driver), r.Spec.Size.Value(), r.confirmed()
		if d.Phases[r.phase()] == nil {
			d.Phases[r.phase()] = &tally{}
		}
		d.Phases[r.phase()].add(bytes, confirmed)
		if r.Spec.Hold {
			d.OnHold.add(bytes, confirmed)
		}
		if r.needsPerson(found.now) {
			d.concern(cmp.Or(r.reason(), ledgerv1.ReasonCreating), r.Name, r.since(), invocation+" explain "+r.Name).add(bytes, confirmed)
		}
		if !r.settled() {
			total.Unsettled++
		} else if r.phase() == ledgerv1.PhaseRetained || !awaitsDeletion(r.pv) {
			total.Kept++
		}
	}
	for _, pv := range found.volumes {
		id := volumeid.Of(pv)
		if only != "" && id.Driver != only {
			continue
		}
		bytes := pv.Spec.Capacity.Storage().Value()
		if released(pv) {
			of(id.Driver).Released.add(bytes, true)
		}
		if found.unrecorded(pv) {
			of(id.Driver).Unrecorded.add(bytes, true)
			total.Kept++
		}
		if awaitsDeletion(pv) {
			total.Unsettled++
			since := cmp.Or(pv.Status.LastPhaseTransitionTime, &pv.CreationTimestamp).Time
			if slices.ContainsFunc(found.intentsOf(id), func(r record) bool { return r.Spec.Hold }) {
				of(id.Driver).concern(reasonReleasedOnHold, pv.Name, since, invocation+" explain pv/"+pv.Name).add(bytes, true)
			} else if found.now.Sub(since) > cleanupPatience {
				of(id.Driver).concern(reasonDeletionOverdue, pv.Name, since, kubectl(invocation)+" describe pv "+pv.Name).add(bytes, true)
			}
		}
	}
	total.Drivers = []*driverSummary{}
	for _, driver := range slices.Sorted(maps.Keys(drivers)) {
		slices.SortFunc(drivers[driver].NeedsPerson, func(a, b *concern) int { return cmp.Compare(a.Reason, b.Reason) })
		total.Drivers = append(total.Drivers, drivers[driver])
	}
	return total
}

// concern returns the group for a reason, having made this volume its example if it is the oldest.
func (d *driverSummary) concern(reason ledgerv1.Reason, name string, since time.Time, command string) *concern {
	i := slices.IndexFunc(d.NeedsPerson, func(c *concern) bool { return c.Reason == reason })
	if i < 0 {
		i, d.NeedsPerson = len(d.NeedsPerson), append(d.NeedsPerson, &concern{Reason: reason})
	}
	c := d.NeedsPerson[i]
	if c.Volumes == 0 || since.Before(c.OldestSince.Time) {
		c.Oldest, c.OldestSince, c.Command = name, metav1.NewTime(since), command
	}
	return c
}

func (s summary) teardownError() error {
	switch {
	case s.Unsettled > 0:
		return exitError{exitUnsettled, fmt.Sprintf("A teardown would leave behind %s, and %d in use or retained.", count(s.Unsettled, "unsettled volume"), s.Kept)}
	case s.Kept > 0:
		return exitError{exitVolumesRemain, fmt.Sprintf("All is settled, but a teardown would leave behind %s in use or retained.", count(s.Kept, "volume"))}
	default:
		return nil
	}
}

func (s summary) writeText(out io.Writer) {
	if len(s.Drivers) == 0 {
		say(out, "No volumes.")
		return
	}
	counts := [][]string{{"DRIVER", "PHASE", "VOLUMES", "CONFIRMED", "POSSIBLE"}}
	concerns := [][]string{{"DRIVER", "REASON", "VOLUMES", "CONFIRMED", "POSSIBLE", "OLDEST", "START WITH"}}
	for _, d := range s.Drivers {
		row := func(what string, t tally) {
			if t.Volumes > 0 {
				counts = append(counts, append([]string{d.Driver, what}, t.cells()...))
			}
		}
		for _, phase := range phases {
			row(string(phase), *d.Phases[phase])
		}
		row("(on hold)", d.OnHold)
		row("(Released PVs)", d.Released)
		row("(PVs with no intent)", d.Unrecorded)
		for _, c := range d.NeedsPerson {
			concerns = append(concerns, slices.Concat([]string{d.Driver, string(c.Reason)}, c.cells(), []string{age(c.OldestSince.Time, s.now), c.Command}))
		}
	}
	writeTable(out, counts)
	if len(concerns) == 1 {
		fmt.Fprintln(out, "\nNothing needs a person.")
		return
	}
	fmt.Fprintln(out, "\nThese need a person:")
	writeTable(out, concerns)
}
