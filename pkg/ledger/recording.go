package ledger

import (
	"crypto/rand"
	"maps"

	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// recordingAnnotation has the Recording that created an intent, until that is published.
const recordingAnnotation = "volumeledger.io/recording"

// Recording is one try at creating an intent. By it a process knows its own write,
// even if the reply with the UID is late or lost.
type Recording string

// NewRecording returns a Recording that no process has had.
func NewRecording() Recording { return Recording(rand.Text()) }

// RecordingOf returns the Recording that created an intent, or "".
func RecordingOf(intent *standing.Intent) Recording {
	return Recording(intent.Annotations[recordingAnnotation])
}

func (r Recording) annotations() map[string]string {
	if r == "" {
		return nil
	}
	return map[string]string{recordingAnnotation: string(r)}
}

// withoutRecording returns a copy, since the annotations may be the cache's.
func withoutRecording(annotations map[string]string) map[string]string {
	rest := maps.Clone(annotations)
	delete(rest, recordingAnnotation)
	return rest
}
