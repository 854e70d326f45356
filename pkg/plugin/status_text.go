package plugin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// claimsNamed is how many of a driver's waiting claims the text names. JSON has them all.
const claimsNamed = 10

func (s summary) writeText(out io.Writer) {
	if slices.ContainsFunc(s.Drivers, func(d *driverSummary) bool { return d.total.Volumes > 0 }) {
		s.writeCounts(out)
	} else {
		say(out, "No volume has an intent, or was dynamically provisioned.")
	}
	fmt.Fprintln(out)
	s.writeUnused(out)
	for _, pause := range s.Pauses {
		say(out, "Deletions are PAUSED for %s, by %s, since %s. To see what waits: %s resume --dry-run",
			pauseScope(pause.Name), cmp.Or(pause.By, "an operator"), moment(pause.Since.Time, s.now), s.invocation)
	}
	for _, d := range s.Drivers {
		s.writeWaitingClaims(out, d)
	}
	s.writeConcerns(out)
	say(out, "Not checked: %s.", strings.Join(s.NotChecked, "; "))
}

func (t tally) cells() []string {
	cells := []string{strconv.Itoa(t.Volumes), byteSize(t.ConfirmedBytes), ""}
	if t.PossibleBytes > 0 {
		cells[2] = byteSize(t.PossibleBytes)
	}
	return cells
}

// writeCounts has each volume in one row, so that a driver's rows add up to its total.
func (s summary) writeCounts(out io.Writer) {
	rows := [][]string{{"DRIVER", "STATE", "VOLUMES", "SIZE", "MAY NOT EXIST", "ON HOLD", "OLDEST", "MEANING"}}
	for _, d := range s.Drivers {
		row := func(state string, t tally, oldest, meaning string) {
			var onHold string
			if t.onHold > 0 {
				onHold = strconv.Itoa(t.onHold)
			}
			if t.Volumes > 0 {
				rows = append(rows, slices.Concat([]string{d.Driver, state}, t.cells(), []string{onHold, oldest, meaning}))
			}
		}
		inUse := "in use"
		if d.Unrecorded.Volumes > 0 {
			inUse += fmt.Sprintf("; no intent follows %s of this driver", count(d.Unrecorded.Volumes, "PV"))
		}
		row(string(ledgerv1.PhaseBound), d.InUse, "", inUse)
		row(string(ledgerv1.PhasePending), d.Provisioning, "", "its claim waits")
		for _, g := range d.Unused {
			row(string(g.Reason), g.tally, age(g.OldestSince.Time, s.now), standing.Summary(g.Reason))
		}
		row("Total", d.total, "", "")
	}
	writeTable(out, rows)
}

func (s summary) writeUnused(out io.Writer) {
	if s.Unused.Volumes == 0 {
		return
	}
	size := byteSize(s.Unused.ConfirmedBytes)
	if s.Unused.PossibleBytes > 0 {
		size += fmt.Sprintf(", and %s more that may not exist", byteSize(s.Unused.PossibleBytes))
	}
	say(out, "Unused and still billed: %s, %s. To list those of a state: %s delete%s --reason STATE --dry-run", count(s.Unused.Volumes, "volume"), size, s.invocation, s.driverFlag)
	for _, d := range s.Drivers {
		for _, g := range d.Unused {
			if g.Reason == ledgerv1.ReasonDeletionDelayed {
				say(out, "Waiting for their deletion delay: %s of %s. The first goes at %s. To get them back: %s restore -n NAMESPACE",
					count(g.Volumes, "volume"), d.Driver, moment(g.NextDeletion.Time, s.now), s.invocation)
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
		names = append(names, fmt.Sprintf("%s (%s)", claim.Claim, age(claim.Since.Time, s.now)))
	}
	if more := len(d.WaitingClaims) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	say(out, "Waiting for a volume of %s: %s.", d.Driver, strings.Join(names, ", "))
}

func (s summary) writeConcerns(out io.Writer) {
	rows := [][]string{{"DRIVER", "REASON", "VOLUMES", "SIZE", "MAY NOT EXIST", "OLDEST", "START WITH"}}
	var lines []string
	for _, d := range s.Drivers {
		for _, g := range d.NeedsPerson {
			if g.Cause == "" {
				rows = append(rows, slices.Concat([]string{d.Driver, string(g.Reason)}, g.cells(), []string{age(g.OldestSince.Time, s.now), g.Command}))
			} else {
				lines = append(lines, fmt.Sprintf("%s of %s held as %s, each after the error %q. If that error makes no volume, clear them with: %s",
					count(g.Volumes, "request"), d.Driver, g.Reason, g.Cause, g.Command))
			}
		}
		if d.late(s.now) {
			namespace, name, _ := strings.Cut(d.WaitingClaims[0].Claim, "/")
			lines = append(lines, fmt.Sprintf("Claims have waited %s for %s. See why: %s describe pvc %s -n %s; and whether its sidecar runs: %s doctor --driver %s",
				age(d.WaitingClaims[0].Since.Time, s.now), d.Driver, kubectl(s.invocation), name, namespace, s.invocation, shellWord(d.Driver)))
		}
	}
	if len(rows) == 1 && len(lines) == 0 {
		say(out, "No errors.")
		return
	}
	say(out, "These need a person:")
	if len(rows) > 1 {
		writeTable(out, rows)
	}
	for _, text := range lines {
		say(out, "%s", text)
	}
}
