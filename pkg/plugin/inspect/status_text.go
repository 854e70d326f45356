package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// claimsNamed is how many of a driver's waiting claims the text names. The JSON has them all.
const claimsNamed = 10

func (s summary) WriteText(out io.Writer) {
	if slices.ContainsFunc(s.Drivers, func(d *driverSummary) bool { return d.total.Volumes > 0 }) {
		s.writeCounts(out)
	} else {
		output.Linef(out, "No volume has an intent, or was dynamically provisioned.")
	}
	fmt.Fprintln(out)
	s.writeUnused(out)
	for _, pause := range s.Pauses {
		output.Linef(out, "Deletions are PAUSED for %s, by %s, since %s. To see what waits: %s resume --dry-run",
			volumes.PauseScope(pause.Name), cmp.Or(pause.By, "an operator"), output.TimeAndAge(pause.Since.Time, s.now), s.invocation)
	}
	for _, d := range s.Drivers {
		s.writeWaitingClaims(out, d)
	}
	s.writeProblems(out)
	output.Linef(out, "Not checked: %s.", strings.Join(s.NotChecked, "; "))
}

func (t tally) cells() []string {
	cells := []string{strconv.Itoa(t.Volumes), output.Size(t.ConfirmedBytes), ""}
	if t.PossibleBytes > 0 {
		cells[2] = output.Size(t.PossibleBytes)
	}
	return cells
}

// writeCounts counts each volume in one row only, so that a driver's rows add up to its total.
func (s summary) writeCounts(out io.Writer) {
	table := output.NewTable("DRIVER", "STATE", "VOLUMES", "SIZE", "MAY NOT EXIST", "ON HOLD", "OLDEST", "MEANING")
	for _, d := range s.Drivers {
		row := func(state string, t tally, oldest, meaning string) {
			var onHold string
			if t.onHold > 0 {
				onHold = strconv.Itoa(t.onHold)
			}
			if t.Volumes > 0 {
				table.Add(slices.Concat([]string{d.Driver, state}, t.cells(), []string{onHold, oldest, meaning})...)
			}
		}
		inUse := "in use"
		if d.Unrecorded.Volumes > 0 {
			inUse += fmt.Sprintf("; there is no intent for %s of this driver", output.Count(d.Unrecorded.Volumes, "PV"))
		}
		row(string(ledgerv1.PhaseBound), d.InUse, "", inUse)
		row(string(ledgerv1.PhasePending), d.Provisioning, "", "its claim waits")
		for _, g := range d.Unused {
			row(string(g.Reason), g.tally, output.Age(g.OldestSince.Time, s.now), standing.Summary(g.Reason))
		}
		row("Total", d.total, "", "")
	}
	table.Print(out)
}

func (s summary) writeUnused(out io.Writer) {
	if s.Unused.Volumes == 0 {
		return
	}
	size := output.Size(s.Unused.ConfirmedBytes)
	if s.Unused.PossibleBytes > 0 {
		size += fmt.Sprintf(", and %s more that may not exist", output.Size(s.Unused.PossibleBytes))
	}
	output.Linef(out, "Unused and still billed: %s, %s. To list those of a state: %s delete%s --reason STATE --dry-run", output.Count(s.Unused.Volumes, "volume"), size, s.invocation, s.driverFlag)
	for _, d := range s.Drivers {
		for _, g := range d.Unused {
			if g.Reason == ledgerv1.ReasonDeletionDelayed {
				output.Linef(out, "Waiting for their deletion delay: %s of %s. The first is deleted at %s. To get them back: %s restore -n NAMESPACE",
					output.Count(g.Volumes, "volume"), d.Driver, output.TimeAndAge(g.NextDeletion.Time, s.now), s.invocation)
			}
		}
	}
}

func (s summary) writeWaitingClaims(out io.Writer, d *driverSummary) {
	if len(d.WaitingClaims) == 0 {
		return
	}
	var names []string
	for _, claim := range d.WaitingClaims[:min(len(d.WaitingClaims), claimsNamed)] {
		names = append(names, fmt.Sprintf("%s (%s)", claim.Claim, output.Age(claim.Since.Time, s.now)))
	}
	if more := len(d.WaitingClaims) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	output.Linef(out, "Waiting for a volume of %s: %s.", d.Driver, strings.Join(names, ", "))
}

func (s summary) writeProblems(out io.Writer) {
	table := output.NewTable("DRIVER", "REASON", "VOLUMES", "SIZE", "MAY NOT EXIST", "OLDEST", "START WITH")
	var lines []string
	for _, d := range s.Drivers {
		for _, g := range d.NeedsPerson {
			if g.Cause == "" {
				table.Add(slices.Concat([]string{d.Driver, string(g.Reason)}, g.cells(), []string{output.Age(g.OldestSince.Time, s.now), g.Command})...)
			} else {
				lines = append(lines, fmt.Sprintf("%s of %s held as %s, each after the error %q. If that error means that no volume was created, remove them with: %s",
					output.Count(g.Volumes, "request"), d.Driver, g.Reason, g.Cause, g.Command))
			}
		}
		if d.claimsOverdue(s.now) {
			namespace, name, _ := strings.Cut(d.WaitingClaims[0].Claim, "/")
			lines = append(lines, fmt.Sprintf("Claims have waited %s for %s. To see why: %s describe pvc %s -n %s. To see whether its sidecar runs: %s doctor --driver %s",
				output.Age(d.WaitingClaims[0].Since.Time, s.now), d.Driver, s.invocation.Kubectl(), name, namespace, s.invocation, output.ShellQuote(d.Driver)))
		}
	}
	if table.Len() == 0 && len(lines) == 0 {
		output.Linef(out, "No errors.")
		return
	}
	output.Linef(out, "These need attention:")
	table.Print(out)
	for _, text := range lines {
		output.Linef(out, "%s", text)
	}
}
