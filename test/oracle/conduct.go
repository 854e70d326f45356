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
func (j *judge) creations() {
	storedAt := map[types.UID]time.Time{}
	for _, write := range j.Writes {
		if intent, ok := write.Result.(*harness.Intent); ok && write.Verb == "create" {
			// A watch can bring the news before the answer does, so the write's end proves nothing.
			storedAt[intent.UID] = write.Start
		}
	}
	for _, call := range j.Calls {
		if call.Method != sampledriver.CreateVolume {
			continue
		}
		at := call.Start.Time
		open := func(life intentLife) bool {
			stored, answered := storedAt[life.last().UID]
			if !answered {
				stored = life.last().Spec.RecordedAt.Time
			}
			return life.last().Name == call.Name && stored.Before(at) && !life.goneBy(at) &&
				!life.knownBy(at, func(i *harness.Intent) bool { return i.Spec.VolumeHandle != "" })
		}
		published := func(life pvLife) bool {
			return life.knownBy(at, func(*corev1.PersistentVolume) bool { return true }) && !life.goneBy(at)
		}
		findings := &j.Breaches
		if j.late(call) {
			findings = &j.Late
		}
		if slices.ContainsFunc(j.pvsByName[call.Name], published) {
			note(findings, "CreateVolume for %s, which had a PV, at %s", j.about(call.Name), clock(at))
		} else if !slices.ContainsFunc(j.intentsByVolume[call.Name], open) {
			note(findings, "CreateVolume for %s without a stored intent that lacks a handle, at %s", j.about(call.Name), clock(at))
		}
	}
}

// late reports whether a call is the last act of a leader that has just woken.
func (j *judge) late(call sampledriver.Call) bool {
	calls := j.callsByProcess[call.Connection]
	return slices.ContainsFunc(j.Wakings, func(woke time.Time) bool {
		return call.Start.Time.After(woke) && calls[0].Start.Time.Before(woke) && calls[len(calls)-1].Start.Time.Before(woke.Add(readToCall))
	})
}

// overlaps checks that a process has one call at a time for a volume. A call that it gave up on does not count.
func (j *judge) overlaps() {
	for name, calls := range j.callsByName {
		if name == "" {
			continue
		}
		busyUntil := map[uint64]uint64{}
		for _, call := range calls {
			if call.Start.Seq < busyUntil[call.Connection] {
				note(&j.Breaches, "%s for %s overlapped another call of its process, at %s", call.Method, j.about(name), clock(call.Start.Time))
			}
			if !call.CallerGone {
				busyUntil[call.Connection] = max(busyUntil[call.Connection], call.End.Seq)
			}
		}
	}
}

// secrets looks in all that the sidecar wrote, events included, and in its logs.
func (j *judge) secrets() {
	for _, secret := range j.Secrets {
		for _, form := range []string{secret, base64.RawStdEncoding.EncodeToString([]byte(secret))} {
			for _, write := range j.Writes {
				if bytes.Contains(write.Body, []byte(form)) {
					note(&j.Breaches, "a secret is in the %s of %s %s", write.Verb, write.Resource, write.Name)
				}
			}
			if slices.ContainsFunc(j.Logs, func(log string) bool { return strings.Contains(log, form) }) {
				note(&j.Breaches, "a secret is in a log")
			}
		}
	}
}

func (j *judge) quiet() {
	if !j.QuietFrom.IsZero() {
		j.Breaches = append(j.Breaches, j.activitySince(j.QuietFrom)...)
	}
}

// activitySince lists the writes, lease renewals aside, and the calls that could change a volume.
// Events count only for our sidecar, which is to send them on a change.
func (e Evidence) activitySince(moment time.Time) (activity []string) {
	for _, write := range e.Writes {
		if write.Start.After(moment) && write.Resource != "leases" && (write.Resource != "events" || !e.NoLedger) {
			note(&activity, "not quiet: %s %s %s", write.Verb, write.Resource, write.Name)
		}
	}
	for _, call := range e.Calls {
		if call.Start.Time.After(moment) && (call.Method == sampledriver.CreateVolume || call.Method == sampledriver.DeleteVolume) {
			note(&activity, "not quiet: %s %s", call.Method, call.Name)
		}
	}
	return activity
}

func clock(moment time.Time) string { return moment.Format("15:04:05.000") }
