package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const header = "| Figure | Volume Ledger | csi-provisioner | Ratio within a pair |\n|---|---|---|---|"

// table has the rows that are not printed yet.
type table struct{ rows []row }

// row is one figure, with the samples of each side in the order of their pairs.
type row struct {
	figure  string
	samples [2][]float64
}

func (t *table) add(figure string, s side, sample float64) {
	progress("  %s, %s: %s", figure, s, number(sample))
	i := slices.IndexFunc(t.rows, func(r row) bool { return r.figure == figure })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, row{figure: figure})
	}
	t.rows[i].samples[s] = append(t.rows[i].samples[s], sample)
}

// sort brings rows that only one side has next to their relatives.
func (t *table) sort() {
	slices.SortFunc(t.rows, func(a, b row) int { return cmp.Compare(a.figure, b.figure) })
}

// flush prints the rows, which must have all their samples by then.
func (t *table) flush() {
	for _, r := range t.rows {
		fmt.Println(r)
	}
	t.rows = nil
}

// String compares within pairs, because the machine's speed drifts between them.
func (r row) String() string {
	var ratios []float64
	for pair := range min(len(r.samples[ours]), len(r.samples[upstream])) {
		if theirs := r.samples[upstream][pair]; theirs != 0 {
			ratios = append(ratios, r.samples[ours][pair]/theirs)
		}
	}
	return fmt.Sprintf("| %s | %s | %s | %s |", r.figure, summary(r.samples[ours]), summary(r.samples[upstream]), summary(ratios))
}

func summary(samples []float64) string {
	switch len(samples) {
	case 0:
		return ""
	case 1:
		return number(samples[0])
	default:
		return fmt.Sprintf("%s (%s to %s, n=%d)", number(median(samples)), number(slices.Min(samples)), number(slices.Max(samples)), len(samples))
	}
}

func number(x float64) string {
	if math.Abs(x) < 10 {
		return fmt.Sprintf("%.2f", x)
	}
	return fmt.Sprintf("%.1f", x)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
