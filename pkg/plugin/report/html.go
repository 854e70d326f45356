package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/inventory"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

const (
	// htmlRows keeps the page small enough to mail, and quick to sort.
	htmlRows = 5000
	htmlBars = 12
)

//go:embed page.html
var reportPage string

// chart is a bar chart of the waste.
type chart struct {
	Title, Measure string
	Bars           []bar
}

type bar struct {
	Label string
	inventory.Total
	// Percent is relative to the longest bar.
	Percent float64
}

func (r view) writeHTML(out io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"line": output.Line, "size": output.Size, "cost": costOf, "price": priceOf, "why": whyOf, "count": output.Count, "age": r.ageOf,
		"date": func(t time.Time) string { return t.Format("2 January 2006, 15:04 MST") },
		"seconds": func(t time.Time) int64 {
			if t.IsZero() {
				return -1
			}
			return r.GeneratedAt.Unix() - t.Unix()
		},
	}).Parse(reportPage)
	if err != nil {
		return err
	}
	return page.Execute(out, struct {
		*inventory.Report
		Headline, PriceSource, MissingTitle string
		Charts                              []chart
		Rows, MissingRows                   []*inventory.Volume
		Checked                             []string
	}{
		Report: r.Report, Headline: r.headline(), PriceSource: r.priceSource(), MissingTitle: missingTitle, Checked: r.checked(),
		Rows: r.Volumes[:min(len(r.Volumes), htmlRows)], MissingRows: r.Missing[:min(len(r.Missing), htmlRows)],
		Charts: []chart{
			r.chart("Waste by namespace", func(v *inventory.Volume) string { return cmp.Or(v.Namespace, "(unknown)") }),
			// A class is known only from a PV or an intent.
			r.chart("Waste by class", func(v *inventory.Volume) string {
				return cmp.Or(v.StorageClass, strings.TrimSpace("(unknown) "+v.Type))
			}),
		},
	})
}

// chart compares by cost if every disk has a price and all are in one currency, and otherwise by size.
func (r view) chart(title string, labelOf func(*inventory.Volume) string) chart {
	c := chart{Title: title, Measure: "size"}
	length := func(t inventory.Total) float64 { return float64(t.Bytes) }
	if currencies := slices.Collect(maps.Keys(r.Waste.MonthlyCost)); len(currencies) == 1 && r.Waste.Unpriced == 0 {
		c.Measure, length = "cost per month", func(t inventory.Total) float64 { return t.MonthlyCost[currencies[0]] }
	}
	group := func(labelOf func(*inventory.Volume) string) map[string]inventory.Total {
		totals := map[string]inventory.Total{}
		for _, v := range r.Volumes[:r.Waste.Disks] {
			total := totals[labelOf(v)]
			total.Add(v)
			totals[labelOf(v)] = total
		}
		return totals
	}

	totals := group(labelOf)
	labels := slices.SortedFunc(maps.Keys(totals), func(a, b string) int {
		return cmp.Or(cmp.Compare(length(totals[b]), length(totals[a])), strings.Compare(a, b))
	})
	if len(labels) > htmlBars {
		rest := "(" + output.Count(len(labels)-htmlBars+1, "other") + ")"
		labels = append(labels[:htmlBars-1], rest)
		totals = group(func(v *inventory.Volume) string {
			if slices.Contains(labels, labelOf(v)) {
				return labelOf(v)
			}
			return rest
		})
	}
	var longest float64
	for _, total := range totals {
		longest = max(longest, length(total))
	}
	for _, label := range labels {
		c.Bars = append(c.Bars, bar{label, totals[label], 100 * length(totals[label]) / cmp.Or(longest, 1)})
	}
	return c
}
