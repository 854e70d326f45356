package plugin

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/inventory"
)

// shortTable is how many rows a table has without -o wide.
const shortTable = 20

func (s *session) printReport(r reportView, output format) (err error) {
	out := bufio.NewWriter(s.Out)
	switch output {
	case formatName:
		// What reads these may be a shell, or xargs.
		for _, v := range r.Volumes {
			fmt.Fprintln(out, shellWord(v.ID))
		}
		if len(r.filter.Verdicts) == 0 {
			say(s.ErrOut, "WARNING: these are all disks, those in use too. Choose with --verdict.")
		}
	case formatHTML:
		err = r.writeHTML(out)
	default:
		err = output.printTable(out, r)
	}
	// These two have no place for it.
	if output == formatName || output == formatCSV {
		r.writeScope(s.ErrOut)
	}
	return errors.Join(err, out.Flush())
}

func (r reportView) writeText(out io.Writer) { r.write(out, r.wanted(), false) }

func (r reportView) writeWide(out io.Writer) { r.write(out, r.Volumes, true) }

func (r reportView) write(out io.Writer, volumes []*inventory.Volume, wide bool) {
	say(out, "%s", r.headline())
	if len(r.Totals) > 0 {
		rows := [][]string{{"VERDICT", "DISKS", "SIZE", "PER MONTH", "MEANING"}}
		for _, t := range r.Totals {
			rows = append(rows, []string{string(t.Verdict), strconv.Itoa(t.Disks), byteSize(t.Bytes), costOf(t.Total), t.Verdict.Meaning()})
		}
		fmt.Fprintln(out)
		writeTable(out, rows)
	}
	title := "Largest waste"
	if wide || len(r.filter.Verdicts) > 0 {
		title = "Disks"
	}
	r.writeVolumes(out, title, volumes, wide)
	r.writeVolumes(out, missingTitle, r.Missing, wide)
	fmt.Fprintln(out)
	r.writeScope(out)
	if len(r.Commands) > 0 {
		say(out, "To check more, save what these print, and give each file with --disks:")
		for _, command := range r.Commands {
			say(out, "  %s", command)
		}
	}
}

const missingTitle = "In no listing, although a PV or an intent names them; they are gone, or were not listed"

func (r reportView) headline() string {
	var scope []string
	if f := r.filter; len(f.Verdicts) > 0 {
		scope = append(scope, " among "+orList(f.Verdicts)+" disks")
	}
	if r.filter.Namespace != "" {
		scope = append(scope, " in namespace "+r.filter.Namespace)
	}
	if r.filter.Driver != "" {
		scope = append(scope, " of driver "+r.filter.Driver)
	}
	w := r.Waste
	if w.Disks == 0 {
		return "No waste found" + strings.Join(scope, "") + "."
	}
	sentence := fmt.Sprintf("Waste%s: %s, %s", strings.Join(scope, ""), count(w.Disks, "disk"), byteSize(w.Bytes))
	if w.Unpriced < w.Disks {
		sentence += ", about " + sums(w) + " a month"
		if w.Unpriced > 0 {
			sentence += " for the " + strconv.Itoa(w.Disks-w.Unpriced) + " with a price"
		}
	}
	return sentence + "."
}

func (r reportView) writeVolumes(out io.Writer, title string, volumes []*inventory.Volume, wide bool) {
	if len(volumes) == 0 {
		return
	}
	if !wide && len(volumes) > shortTable {
		title += fmt.Sprintf(" (%d of %d; -o wide has all)", shortTable, len(volumes))
		volumes = volumes[:shortTable]
	}
	row := func(always, ifWide []string, id string) []string {
		if !wide {
			ifWide = nil
		}
		return slices.Concat(always, ifWide, []string{id})
	}
	rows := [][]string{row([]string{"VERDICT", "NAMESPACE", "CLAIM", "SIZE", "PER MONTH", "AGE", "UNUSED FOR"},
		[]string{"CLASS", "TYPE", "LOCATION", "DRIVER", "PV", "CLUSTER", "WHY"}, "ID")}
	for _, v := range volumes {
		rows = append(rows, row(
			[]string{string(v.Verdict), v.Namespace, v.Claim, byteSize(v.Bytes), priceOf(v), r.ageOf(v.CreatedAt), r.ageOf(v.UnusedSince)},
			[]string{v.StorageClass, v.Type, v.Location, v.Driver, v.PersistentVolume, cmp.Or(v.Cluster, v.ClusterTag), whyOf(v)}, v.ID))
	}
	fmt.Fprintf(out, "\n%s:\n", title)
	writeTable(out, rows)
}

func (r reportView) writeScope(out io.Writer) {
	for _, part := range []struct {
		title string
		lines []string
	}{{"Checked", r.checked()}, {"Not checked", r.NotChecked}} {
		if len(part.lines) > 0 {
			say(out, "%s:", part.title)
		}
		for _, text := range part.lines {
			say(out, "  %s", text)
		}
	}
	if sentence := r.priceSource(); sentence != "" {
		say(out, "%s", sentence)
	}
}

func (r reportView) checked() (lines []string) {
	for _, c := range r.Clusters {
		pvs := count(c.PersistentVolumes, "PV")
		switch {
		case c.Server == "":
			lines = append(lines, fmt.Sprintf("%s: %s, saved at %s", c.Name, pvs, c.ReadAt.Format(time.RFC3339)))
		case c.IntentsWithoutPV > 0:
			pvs += ", and " + count(c.IntentsWithoutPV, "intent") + " with no PV"
			fallthrough
		default:
			lines = append(lines, fmt.Sprintf("Context %s (%s): %s", c.Name, c.Server, pvs))
		}
	}
	for _, listing := range r.Listings {
		line := listing.Name + ": " + count(listing.Disks, "disk")
		if len(listing.Backends) > 0 {
			line += " of " + strings.Join(listing.Backends, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}

// priceSource is empty if no price is shown.
func (r reportView) priceSource() string {
	if !slices.ContainsFunc(r.Totals, func(t inventory.VerdictTotal) bool { return t.Unpriced < t.Disks }) {
		return ""
	}
	return "Costs are estimates, from " + strings.TrimSuffix(r.Prices, ".") + "."
}

func (r reportView) ageOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return age(t, r.GeneratedAt)
}

func whyOf(v *inventory.Volume) string {
	if v.Reason == "" {
		return v.Why
	}
	return v.Why + " (" + v.Reason + ")"
}

func money(amount float64, currency string) string { return fmt.Sprintf("%.2f %s", amount, currency) }

func priceOf(v *inventory.Volume) string {
	if v.Price == nil {
		return ""
	}
	return money(v.MonthlyCost, v.Currency)
}

func sums(t inventory.Total) string {
	var parts []string
	for _, currency := range slices.Sorted(maps.Keys(t.MonthlyCost)) {
		parts = append(parts, money(t.MonthlyCost[currency], currency))
	}
	return strings.Join(parts, " + ")
}

func costOf(t inventory.Total) string {
	if t.Unpriced == 0 || t.Unpriced == t.Disks {
		return sums(t)
	}
	return fmt.Sprintf("%s, %d unpriced", sums(t), t.Unpriced)
}

func (r reportView) csvRows() [][]string {
	rows := [][]string{{
		"id", "verdict", "why", "bytes", "namespace", "claim", "monthlyCost", "currency", "createdAt", "unusedSince", "attached",
		"driver", "type", "location", "storageClass", "persistentVolume", "intent", "reason", "cluster", "clusterTag",
	}}
	stamp := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	for _, v := range r.Volumes {
		var cost, currency, attached string
		if v.Price != nil {
			cost, currency = strconv.FormatFloat(v.MonthlyCost, 'f', -1, 64), v.Currency
		}
		if v.Attached != nil {
			attached = strconv.FormatBool(*v.Attached)
		}
		rows = append(rows, []string{
			v.ID, string(v.Verdict), v.Why, strconv.FormatInt(v.Bytes, 10), v.Namespace, v.Claim, cost, currency, stamp(v.CreatedAt), stamp(v.UnusedSince), attached,
			v.Driver, v.Type, v.Location, v.StorageClass, v.PersistentVolume, v.Intent, v.Reason, v.Cluster, v.ClusterTag,
		})
	}
	return rows
}
