package main

import (
	"fmt"
	"slices"
)

// side is one of the two programs.
type side int

const (
	ours side = iota
	upstream
)

func (s side) String() string { return [...]string{"ours", "upstream"}[s] }

// row is one figure, with the samples of each side.
type row struct {
	figure  string
	samples [2][]float64
}

func (r *row) add(s side, sample float64) {
	progress("  %s, %s: %.2f", r.figure, s, sample)
	r.samples[s] = append(r.samples[s], sample)
}

func (r row) String() string {
	var ratio string
	if len(r.samples[ours]) > 0 && len(r.samples[upstream]) > 0 && median(r.samples[upstream]) != 0 {
		ratio = fmt.Sprintf("%.2f", median(r.samples[ours])/median(r.samples[upstream]))
	}
	return fmt.Sprintf("| %s | %s | %s | %s |", r.figure, summary(r.samples[ours]), summary(r.samples[upstream]), ratio)
}

func summary(samples []float64) string {
	switch len(samples) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%.1f", samples[0])
	default:
		return fmt.Sprintf("%.1f (%.1f to %.1f, n=%d)", median(samples), slices.Min(samples), slices.Max(samples), len(samples))
	}
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
