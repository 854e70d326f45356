package lifecycle_test

import (
	"errors"
	"testing"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func TestNextForClaim(t *testing.T) {
	type view = lifecycle.ClaimView
	inputs := lifecycle.ClaimInputs{Class: "standard", SelectedNode: "a"}
	refused := lifecycle.ClaimMemory{Refused: inputs, RetryAt: now.Add(time.Second)}
	for name, c := range map[string]struct {
		given func(*view)
		want  lifecycle.ClaimAction
		after time.Duration
	}{
		"new":                       {func(*view) {}, lifecycle.RecordIntent, 0},
		"being provisioned":         {func(v *view) { v.HasIntentOrPV, v.Orphans = true, 50 }, lifecycle.SkipClaim, 0},
		"name of another claim":     {func(v *view) { v.NameTakenBy = name }, lifecycle.FailClaim, 0},
		"had an intent":             {func(v *view) { v.HadIntent = true }, lifecycle.ConfirmClaim, 0},
		"had an intent, confirmed":  {func(v *view) { v.HadIntent, v.Confirmed = true, true }, lifecycle.RecordIntent, 0},
		"backing off":               {func(v *view) { v.Memory = refused }, lifecycle.SkipClaim, time.Second},
		"backoff is over":           {func(v *view) { v.Memory, v.Now = refused, refused.RetryAt }, lifecycle.RecordIntent, 0},
		"refused on another node":   {func(v *view) { v.Memory, v.Inputs.SelectedNode = refused, "b" }, lifecycle.RecordIntent, 0},
		"no room on its node":       {func(v *view) { v.Memory = refused; v.Memory.Reschedule = true }, lifecycle.RescheduleClaim, 0},
		"refused for good":          {func(v *view) { v.Memory = refused; v.Memory.Permanent = errors.New("too large") }, lifecycle.DelayClaim, time.Minute},
		"orphans below their limit": {func(v *view) { v.Orphans = 49 }, lifecycle.RecordIntent, 0},
		"orphans at their limit":    {func(v *view) { v.Orphans = 50 }, lifecycle.DelayClaim, time.Second},
	} {
		v := view{Now: now, Inputs: inputs, MaxOrphans: 50}
		c.given(&v)
		got := lifecycle.NextForClaim(v, lifecycle.Backoff{Start: time.Second, Max: time.Minute})
		explained := c.want == lifecycle.FailClaim || c.want == lifecycle.DelayClaim
		if got.Action != c.want || got.After != c.after || (got.Err != nil) != explained {
			t.Errorf("%s: got %+v, want %s after %s", name, got, c.want, c.after)
		}
	}
}
