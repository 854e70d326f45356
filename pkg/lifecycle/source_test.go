package lifecycle_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func TestNeedsSource(t *testing.T) {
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
		if got := lifecycle.NeedsSource(view(clone, c.given).Intent, c.terminating, c.idle); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}

func TestNextForSource(t *testing.T) {
	type finalizers = lifecycle.SourceFinalizers
	both, deleted := finalizers{Ours: true, Upstream: true}, new(metav1.NewTime(now))
	intents := func(idle bool, edits ...edit) []lifecycle.CloneIntent {
		return []lifecycle.CloneIntent{{Intent: view(clone, all(edits...)).Intent, Idle: idle}}
	}
	claims := func(created time.Duration, refusals int) []lifecycle.CloneClaim {
		return []lifecycle.CloneClaim{{Created: now.Add(created), Memory: lifecycle.ClaimMemory{Refusals: refusals}}}
	}
	for name, c := range map[string]struct {
		given lifecycle.SourceView
		want  finalizers
	}{
		"no clone":                      {lifecycle.SourceView{Has: both}, finalizers{}},
		"a clone in progress":           {lifecycle.SourceView{Has: both, Intents: intents(false)}, both},
		"a finished clone":              {lifecycle.SourceView{Has: both, Intents: intents(false, handled)}, finalizers{}},
		"before the first call":         {lifecycle.SourceView{Intents: intents(false)}, finalizers{}},
		"removed during a call":         {lifecycle.SourceView{Intents: intents(false, inDoubt)}, finalizers{Ours: true}},
		"removed, and being deleted":    {lifecycle.SourceView{DeletedAt: deleted, Intents: intents(false, inDoubt)}, finalizers{}},
		"being deleted during a call":   {lifecycle.SourceView{DeletedAt: deleted, Has: both, Intents: intents(false, inDoubt)}, both},
		"being deleted, and idle":       {lifecycle.SourceView{DeletedAt: deleted, Has: both, Intents: intents(true, inDoubt)}, finalizers{}},
		"upstream may have called":      {lifecycle.SourceView{DeletedAt: deleted, Has: both, Claims: claims(-time.Minute, 0)}, finalizers{Upstream: true}},
		"the clone has been refused":    {lifecycle.SourceView{DeletedAt: deleted, Has: both, Claims: claims(-time.Minute, 1)}, finalizers{}},
		"the clone came after deletion": {lifecycle.SourceView{DeletedAt: deleted, Has: both, Claims: claims(time.Minute, 0)}, finalizers{}},
	} {
		if got := lifecycle.NextForSource(c.given); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
