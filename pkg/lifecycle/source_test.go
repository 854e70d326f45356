package lifecycle_test

import (
	"testing"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func TestPinsSource(t *testing.T) {
	for _, c := range []struct {
		name                    string
		given                   edit
		terminating, idle, want bool
	}{
		{name: "pending", given: all(), want: true},
		{name: "idle", given: all(), idle: true, want: true},
		{name: "terminating", given: all(), terminating: true, want: true},
		{name: "terminating and idle", given: all(), terminating: true, idle: true},
		{name: "claim lost", given: lost(time.Second), want: true},
		{name: "held but replayed", given: reason(v1alpha1.ReasonPolicyHold), want: true},
		{name: "no longer replayed", given: reason(v1alpha1.ReasonUnresolved)},
		{name: "replayed by order", given: all(reason(v1alpha1.ReasonStale), order(v1alpha1.ActionDelete)), want: true},
		{name: "name taken", given: reason(v1alpha1.ReasonNameTaken)},
		{name: "has a handle", given: handled},
		{name: "copy", given: suffixed},
		{name: "snapshot", given: func(v *lifecycle.View) { v.Intent.Spec.Source.Kind = v1alpha1.SourceKindSnapshot }},
	} {
		if got := lifecycle.PinsSource(view(clone, c.given).Intent, c.terminating, c.idle); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}
