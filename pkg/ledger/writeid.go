package ledger

import (
	"crypto/rand"
	"maps"

	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// writeIDAnnotation has the WriteID that created an intent, until that is published, or
// the one that last marked it discarded.
const writeIDAnnotation = "volumeledger.io/recording"

// WriteID identifies one try at writing an intent. By it a process recognises its own write,
// even if the reply with the UID is late or lost.
type WriteID string

// NewWriteID returns a WriteID that no process has had.
func NewWriteID() WriteID { return WriteID(rand.Text()) }

// WriteIDOf returns the WriteID that created an intent, or "".
func WriteIDOf(intent *standing.Intent) WriteID {
	return WriteID(intent.Annotations[writeIDAnnotation])
}

// on returns annotations that have the ID, or none if it is empty. They are a
// copy, since the given ones may be the cache's.
func (id WriteID) on(annotations map[string]string) map[string]string {
	next := map[string]string{}
	maps.Copy(next, annotations)
	if next[writeIDAnnotation] = string(id); id == "" {
		delete(next, writeIDAnnotation)
	}
	return next
}
