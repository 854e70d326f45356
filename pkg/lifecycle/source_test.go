package lifecycle_test

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func TestAnotherProcessesIdleMarkStandsUntilOurNextTry(t *testing.T) {
	marked := func(v *lifecycle.View) { v.Intent.Status.SourceIdle = true }
	for name, c := range map[string]struct {
		given edit
		want  bool
	}{
		"between tries":           {backingOff, true},
		"between an orphan's":     {all(lost(0), backingOff), true},
		"after a try":             {setback(driver.Running, lifecycle.Unchanged), false},
		"after an orphan's":       {all(lost(0), setback(driver.Running, lifecycle.Unchanged)), false},
		"before the first replay": {noClaim, false},
	} {
		t.Run(name, func(t *testing.T) {
			v := view(clone, inDoubt, marked, c.given)
			got := v.Intent.Status.SourceIdle
			if status := lifecycle.Next(v).Status; status != nil {
				got = status.SourceIdle
			}
			if got != c.want {
				t.Errorf("sourceIdle is %t, want %t", got, c.want)
			}
		})
	}
}
