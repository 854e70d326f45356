package oracle

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// creations checks that each CreateVolume had a stored intent with no handle, and no PV of its name.
func (c *checker) creations() {
	storedAt := map[types.UID]time.Time{}
	for _, write := range c.Writes {
		if intent, ok := write.Result.(*harness.Intent); ok && write.Verb == "create" {
			// A watch can bring the news before the answer does, so the write's end proves nothing.
			storedAt[intent.UID] = write.Start
		}
	}
	for _, call := range c.Calls {
		if call.Method != sampledriver.CreateVolume {
			continue
		}
		at := call.Start.Time
		open := func(history intentHistory) bool {
			stored, answered := storedAt[history.last().UID]
			if !answered {
				stored = history.last().Spec.RecordedAt.Time
			}
			return history.last().Name == call.Name && stored.Before(at) && !history.goneBy(at) &&
				!history.knownBy(at, func(i *harness.Intent) bool { return i.Spec.VolumeHandle != "" })
		}
		published := func(history pvHistory) bool {
			return history.knownBy(at, func(*corev1.PersistentVolume) bool { return true }) && !history.goneBy(at)
		}
		findings := &c.Violations
		if c.late(call) {
			findings = &c.Late
		}
		if slices.ContainsFunc(c.pvsByName[call.Name], published) {
			report(findings, "CreateVolume for %s, which had a PV, at %s", c.describe(call.Name), timeOfDay(at))
		} else if !slices.ContainsFunc(c.intentsByVolume[call.Name], open) {
			report(findings, "CreateVolume for %s without a stored intent that lacks a handle, at %s", c.describe(call.Name), timeOfDay(at))
		}
	}
}

// late reports whether a call is the last one of a leader that has just been resumed after its Lease expired.
func (c *checker) late(call sampledriver.Call) bool {
	calls := c.callsByProcess[call.Connection]
	return slices.ContainsFunc(c.LeaderResumes, func(resumed time.Time) bool {
		return call.Start.Time.After(resumed) && calls[0].Start.Time.Before(resumed) && calls[len(calls)-1].Start.Time.Before(resumed.Add(readToCall))
	})
}

// overlaps checks that a process has one call at a time for a volume. A call that it gave up on does not count.
func (c *checker) overlaps() {
	for name, calls := range c.callsByName {
		if name == "" {
			continue
		}
		busyUntil := map[uint64]uint64{}
		for _, call := range calls {
			if call.Start.Seq < busyUntil[call.Connection] {
				report(&c.Violations, "%s for %s overlapped another call of its process, at %s", call.Method, c.describe(name), timeOfDay(call.Start.Time))
			}
			if !call.CallerGone {
				busyUntil[call.Connection] = max(busyUntil[call.Connection], call.End.Seq)
			}
		}
	}
}

// secrets looks in all that the sidecar wrote, events included, and in its logs.
func (c *checker) secrets() {
	for _, secret := range c.Secrets {
		for _, form := range []string{secret, base64.RawStdEncoding.EncodeToString([]byte(secret))} {
			for _, write := range c.Writes {
				if bytes.Contains(write.Body, []byte(form)) {
					report(&c.Violations, "a secret is in the %s of %s %s", write.Verb, write.Resource, write.Name)
				}
			}
			if slices.ContainsFunc(c.Logs, func(log string) bool { return strings.Contains(log, form) }) {
				report(&c.Violations, "a secret is in a log")
			}
		}
	}
}

func (c *checker) quiet() {
	if !c.QuietFrom.IsZero() {
		c.Violations = append(c.Violations, c.activitySince(c.QuietFrom)...)
	}
}

// activitySince lists the writes, lease renewals aside, and the calls that could change a volume.
// Events count only for our sidecar, which is to send them on a change.
func (e Observations) activitySince(moment time.Time) (activity []string) {
	for _, write := range e.Writes {
		if write.Start.After(moment) && write.Resource != "leases" && (write.Resource != "events" || !e.NoLedger) {
			report(&activity, "not quiet: %s %s %s", write.Verb, write.Resource, write.Name)
		}
	}
	for _, call := range e.Calls {
		if call.Start.Time.After(moment) && (call.Method == sampledriver.CreateVolume || call.Method == sampledriver.DeleteVolume) {
			report(&activity, "not quiet: %s %s", call.Method, call.Name)
		}
	}
	return activity
}

func timeOfDay(moment time.Time) string { return moment.Format("15:04:05.000") }
