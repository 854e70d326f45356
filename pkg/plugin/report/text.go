package report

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
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

// shortTable is how many rows a table has without -o wide.
const shortTable = 20

func printView(s *cli.Session, r view, format output.Format) (err error) {
	out := bufio.NewWriter(s.Out)
	switch format {
	case output.Name:
		// The IDs may go to a shell or to xargs. The NamePrinter of cli-runtime prints only KIND/NAME of Kubernetes
		// objects, unquoted.
		for _, v := range r.Volumes {
			fmt.Fprintln(out, output.ShellQuote(v.ID))
		}
		if len(r.filter.Verdicts) == 0 {
			output.Linef(s.ErrOut, "WARNING: these are all disks, those in use too. Choose with --verdict.")
		}
	case output.HTML:
		err = r.writeHTML(out)
	default:
		err = format.PrintTable(out, r)
	}
	// These two formats have no place for what was and was not checked.
	if format == output.Name || format == output.CSV {
		r.writeScope(s.ErrOut)
	}
	return errors.Join(err, out.Flush())
}

func (r view) WriteText(out io.Writer) { r.write(out, r.wanted(), false) }

func (r view) WriteWide(out io.Writer) { r.write(out, r.Volumes, true) }

func (r view) write(out io.Writer, volumes []*inventory.Volume, wide bool) {
	output.Linef(out, "%s", r.headline())
	if len(r.Totals) > 0 {
		table := output.NewTable("VERDICT", "DISKS", "SIZE", "PER MONTH", "MEANING")
		for _, t := range r.Totals {
			table.Add(string(t.Verdict), strconv.Itoa(t.Disks), output.Size(t.Bytes), costOf(t.Total), t.Verdict.Meaning())
		}
		fmt.Fprintln(out)
		table.Print(out)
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
		output.Linef(out, "To check more, save what these print, and give each file with --disks:")
		for _, command := range r.Commands {
			output.Linef(out, "  %s", command)
		}
	}
}

const missingTitle = "In no listing, although a PV or an intent names them; they are gone, or were not listed"

func (r view) headline() string {
	var scope []string
	if f := r.filter; len(f.Verdicts) > 0 {
		scope = append(scope, " among "+output.OrList(f.Verdicts)+" disks")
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
	sentence := fmt.Sprintf("Waste%s: %s, %s", strings.Join(scope, ""), output.Count(w.Disks, "disk"), output.Size(w.Bytes))
	if w.Unpriced < w.Disks {
		sentence += ", about " + sums(w) + " a month"
		if w.Unpriced > 0 {
			sentence += " for the " + strconv.Itoa(w.Disks-w.Unpriced) + " with a price"
		}
	}
	return sentence + "."
}

func (r view) writeVolumes(out io.Writer, title string, volumes []*inventory.Volume, wide bool) {
	if len(volumes) == 0 {
		return
	}
	if !wide && len(volumes) > shortTable {
		title += fmt.Sprintf(" (%d of %d; -o wide has all)", shortTable, len(volumes))
		volumes = volumes[:shortTable]
	}
	table := output.NewTable("VERDICT", "NAMESPACE", "CLAIM", "SIZE", "PER MONTH", "AGE", "UNUSED FOR", "CLASS", "TYPE", "LOCATION", "DRIVER", "PV", "CLUSTER", "WHY", "ID")
	table.OnlyIfWide(wide, "CLASS", "TYPE", "LOCATION", "DRIVER", "PV", "CLUSTER", "WHY")
	for _, v := range volumes {
		table.Add(string(v.Verdict), v.Namespace, v.Claim, output.Size(v.Bytes), priceOf(v), r.ageOf(v.CreatedAt), r.ageOf(v.UnusedSince),
			v.StorageClass, v.Type, v.Location, v.Driver, v.PersistentVolume, cmp.Or(v.Cluster, v.ClusterTag), whyOf(v), v.ID)
	}
	fmt.Fprintf(out, "\n%s:\n", title)
	table.Print(out)
}

func (r view) writeScope(out io.Writer) {
	for _, part := range []struct {
		title string
		lines []string
	}{{"Checked", r.checked()}, {"Not checked", r.NotChecked}} {
		if len(part.lines) > 0 {
			output.Linef(out, "%s:", part.title)
		}
		for _, text := range part.lines {
			output.Linef(out, "  %s", text)
		}
	}
	if sentence := r.priceSource(); sentence != "" {
		output.Linef(out, "%s", sentence)
	}
}

func (r view) checked() (lines []string) {
	for _, c := range r.Clusters {
		pvs := output.Count(c.PersistentVolumes, "PV")
		switch {
		case c.Server == "":
			lines = append(lines, fmt.Sprintf("%s: %s, saved at %s", c.Name, pvs, c.ReadAt.Format(time.RFC3339)))
		case c.IntentsWithoutPV > 0:
			pvs += ", and " + output.Count(c.IntentsWithoutPV, "intent") + " with no PV"
			fallthrough
		default:
			lines = append(lines, fmt.Sprintf("Context %s (%s): %s", c.Name, c.Server, pvs))
		}
	}
	for _, listing := range r.Listings {
		entry := listing.Name + ": " + output.Count(listing.Disks, "disk")
		if len(listing.Backends) > 0 {
			entry += " of " + strings.Join(listing.Backends, ", ")
		}
		lines = append(lines, entry)
	}
	return lines
}

// priceSource is empty if no price is shown.
func (r view) priceSource() string {
	if !slices.ContainsFunc(r.Totals, func(t inventory.VerdictTotal) bool { return t.Unpriced < t.Disks }) {
		return ""
	}
	return "Costs are estimates, from " + strings.TrimSuffix(r.Prices, ".") + "."
}

func (r view) ageOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return output.Age(t, r.GeneratedAt)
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

func (r view) CSVRows() [][]string {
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
