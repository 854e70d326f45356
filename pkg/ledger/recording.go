package ledger

import (
	"crypto/rand"
	"maps"

	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// recordingAnnotation has the Recording that created an intent, until that is published, or
// the one that last marked it discarded.
const recordingAnnotation = "volumeledger.io/recording"

// Recording is one try at writing an intent. By it a process knows its own write,
// even if the reply with the UID is late or lost.
type Recording string

// NewRecording returns a Recording that no process has had.
func NewRecording() Recording { return Recording(rand.Text()) }

// RecordingOf returns the Recording that created an intent, or "".
func RecordingOf(intent *standing.Intent) Recording {
	return Recording(intent.Annotations[recordingAnnotation])
}

// on returns annotations that have r, or no Recording if r is empty. They are a
// copy, since the given ones may be the cache's.
func (r Recording) on(annotations map[string]string) map[string]string {
	next := map[string]string{}
	maps.Copy(next, annotations)
	if next[recordingAnnotation] = string(r); r == "" {
		delete(next, recordingAnnotation)
	}
	return next
}
