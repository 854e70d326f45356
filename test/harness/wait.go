package harness

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Timeout bounds every wait. It allows for a loaded machine, and costs a passing test nothing.
// HARNESS_TIMEOUT replaces it, for runs in which tests are meant to fail.
var Timeout = func() time.Duration {
	given := cmp.Or(os.Getenv("HARNESS_TIMEOUT"), "90s")
	timeout, err := time.ParseDuration(given)
	if err != nil || timeout <= 0 {
		log.Fatalf("HARNESS_TIMEOUT is %q; give a positive duration such as 20s, or unset it", given)
	}
	return timeout
}()

const (
	firstPoll = 10 * time.Millisecond
	slowPoll  = 200 * time.Millisecond
)

// Expect turns a condition into the result of a check: nil if it is true, else what was seen instead.
func Expect(condition bool, format string, args ...any) error {
	if condition {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Eventually polls until check returns nil. On a timeout it reports the last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	poll(t, what, check, func() error { return nil })
}

// Eventually is the package's Eventually, cut short by a sidecar that exits unexpectedly.
func (w *World) Eventually(what string, check func() error) {
	w.t.Helper()
	poll(w.t, what, check, w.crashed)
}

func poll(t T, what string, check, abort func() error) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := firstPoll; ; pause = min(pause*3/2, slowPoll) {
		// Asked first, so that check has seen everything that happened before the end.
		aborted := abort()
		err := check()
		switch {
		case err == nil:
			return
		case aborted != nil:
			t.Fatalf("waiting until %s: %v: %v", what, aborted, err)
		case time.Now().After(deadline):
			t.Fatalf("waited %s until %s: %v", Timeout, what, err)
		}
		sleep(t, pause)
	}
}

// Consistently fails unless check returns nil for the whole period, with every sidecar alive.
// Where some later event proves that the moment has passed, wait for that instead.
func (w *World) Consistently(what string, period time.Duration, check func() error) {
	w.t.Helper()
	for end := time.Now().Add(period); ; sleep(w.t, slowPoll) {
		w.Must(w.crashed())
		if err := check(); err != nil {
			w.t.Fatalf("expected that %s: %v", what, err)
		}
		if time.Now().After(end) {
			return
		}
	}
}

func sleep(t T, pause time.Duration) {
	t.Helper()
	select {
	case <-time.After(pause):
	case <-t.Context().Done():
		t.Fatalf("interrupted: %v", t.Context().Err())
	}
}

// WaitFor reads an object anew until done, which looks at that object, returns true.
func (w *World) WaitFor(object client.Object, what string, done func() bool) {
	w.t.Helper()
	w.Eventually(object.GetName()+" "+what, func() error {
		if err := w.read(object); err != nil {
			return err
		}
		return Expect(done(), "it is %+v", object)
	})
}

// WaitGone waits until none of the objects is stored. An object with the same name and another UID does not count.
func (w *World) WaitGone(objects ...client.Object) {
	w.t.Helper()
	for _, object := range objects {
		w.Eventually(fmt.Sprintf("%T %s is gone", object, object.GetName()), func() error {
			exists, err := w.exists(object)
			if err != nil {
				return err
			}
			return Expect(!exists, "it is still there")
		})
	}
}

// WaitFinalizer waits until the object has the finalizer, or until it does not.
func (w *World) WaitFinalizer(object client.Object, finalizer string, present bool) {
	w.t.Helper()
	w.WaitFor(object, fmt.Sprintf("has the finalizer %s: %t", finalizer, present), func() bool {
		return slices.Contains(object.GetFinalizers(), finalizer) == present
	})
}

// WantFinalizerKept fails if the object loses the finalizer in the time that a retry would take.
func (w *World) WantFinalizerKept(object client.Object, finalizer string) {
	w.t.Helper()
	w.Consistently(object.GetName()+" keeps "+finalizer, PastGrace, func() error {
		w.Refresh(object)
		return Expect(slices.Contains(object.GetFinalizers(), finalizer), "it has %v", object.GetFinalizers())
	})
}

// WaitBound waits until the claim is Bound, refreshes it, and returns its PV.
func (w *World) WaitBound(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	w.t.Helper()
	w.Eventually("claim "+claim.Name+" is Bound", func() error {
		if err := w.read(claim); err != nil {
			return err
		}
		return Expect(claim.Status.Phase == corev1.ClaimBound, "it is %s", claim.Status.Phase)
	})
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}}
	w.Refresh(pv)
	return pv
}

// WaitEvent waits for an event on the object, with the reason and every fragment in its message.
func (w *World) WaitEvent(object client.Object, reason string, fragments ...string) (found corev1.Event) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("%s has a %s event with %q", object.GetName(), reason, fragments), func() error {
		events, err := w.eventsOf(object)
		if err != nil {
			return err
		}
		var seen []string
		for _, found = range events {
			lacks := func(fragment string) bool { return !strings.Contains(found.Message, fragment) }
			if found.Reason == reason && !slices.ContainsFunc(fragments, lacks) {
				return nil
			}
			seen = append(seen, found.Reason+": "+found.Message)
		}
		return fmt.Errorf("its events are %q", seen)
	})
	return found
}

// WaitEmpty waits until the world has no intent and no PV, and the sample driver no volume.
func (w *World) WaitEmpty() {
	w.t.Helper()
	w.Eventually("nothing is left", func() error {
		intents, volumes, stored := w.Intents(), w.PVs(), w.Driver.Volumes()
		return Expect(len(intents)+len(volumes)+len(stored) == 0,
			"there are %d PVs, %d backend volumes and intents %s", len(volumes), len(stored), summarize(intents))
	})
}
