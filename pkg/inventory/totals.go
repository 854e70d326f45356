package inventory

import "math"

// Total adds volumes up.
type Total struct {
	Disks int   `json:"disks"`
	Bytes int64 `json:"bytes"`
	// MonthlyCost has a sum for each currency, and leaves out as many disks as are Unpriced.
	MonthlyCost map[string]float64 `json:"monthlyCost,omitempty"`
	Unpriced    int                `json:"unpriced"`
}

// VerdictTotal is the total of the volumes that have one verdict.
type VerdictTotal struct {
	Verdict Verdict `json:"verdict"`
	Total
}

// Add counts one more volume.
func (t *Total) Add(v *Volume) {
	t.Disks, t.Bytes = t.Disks+1, addBytes(t.Bytes, v.Bytes)
	if v.Price == nil {
		t.Unpriced++
		return
	}
	if t.MonthlyCost == nil {
		t.MonthlyCost = map[string]float64{}
	}
	t.MonthlyCost[v.Currency] = roundCost(t.MonthlyCost[v.Currency] + v.MonthlyCost)
}

// addBytes does not overflow. The PVs of shared file systems often state a size of exbibytes.
func addBytes(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// roundCost removes floating-point error, and keeps the four decimals that a price per GiB can have.
func roundCost(cost float64) float64 { return math.Round(cost*1e4) / 1e4 }

func (r *Report) addUp() {
	byVerdict := map[Verdict]Total{}
	r.Totals, r.Waste = []VerdictTotal{}, Total{}
	for _, v := range r.Volumes {
		total := byVerdict[v.Verdict]
		total.Add(v)
		byVerdict[v.Verdict] = total
		if v.Verdict.IsWaste() {
			r.Waste.Add(v)
		}
	}
	for _, verdict := range Verdicts() {
		if total, found := byVerdict[verdict]; found {
			r.Totals = append(r.Totals, VerdictTotal{verdict, total})
		}
	}
}
