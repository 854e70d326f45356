package controller

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// Notes is what the loops of one process tell each other. A crash loses it, and
// without a note each loop takes its cautious path.
type Notes struct {
	// Intents is written by the intent loop alone, and keyed by name.
	Intents Map[string, IntentNote]

	handovers, claims *cache.Expiring
	// claimsMu makes an edit of a ClaimNote atomic.
	claimsMu sync.Mutex
}

// noteLife outlasts any lag of a cache, and the longest backoff in common use.
const noteLife = time.Hour

// NewNotes returns empty notes.
func NewNotes() *Notes {
	return &Notes{handovers: cache.NewExpiring(), claims: cache.NewExpiring()}
}

// IntentNote is the intent loop's memory of one unsettled intent.
type IntentNote struct {
	// Latest is the newest version seen, which the cache may not have yet.
	Latest *standing.Intent
	Memory lifecycle.Memory
	Seen   standing.Seen
	// Secret is the one last read. It lets an orphan be cleaned up after its
	// namespace, and the secret with it, was deleted.
	Secret      map[string]string
	HoldsSource bool
}

// Stray returns the volume, if any, that nothing would name were the intent gone.
func (n IntentNote) Stray() *v1alpha1.IntentSpec {
	if n.Seen.OwnPV {
		return nil
	}
	return n.Memory.Made
}

// Intent returns the note on this very object, or an empty one.
func (n *Notes) Intent(intent *standing.Intent) IntentNote {
	if note, ok := n.Intents.Get(intent.Name); ok && note.Latest.UID == intent.UID {
		return note
	}
	return IntentNote{}
}

// HandOver tells the intent loop that this process records an intent, and gives
// it the secret. That is done before the write, since the watch may outrun the reply.
func (n *Notes) HandOver(recording ledger.Recording, secret map[string]string) {
	n.handovers.Set(recording, secret, noteLife)
}

// TakeOver returns, once, the secret of an intent that this process recorded.
func (n *Notes) TakeOver(intent *standing.Intent) (secret map[string]string, ours bool) {
	key := ledger.RecordingOf(intent)
	value, ours := n.handovers.Get(key)
	if ours {
		n.handovers.Delete(key)
		secret = value.(map[string]string)
	}
	return secret, ours
}

// ClaimNote is what is remembered of a claim between its intents. That there is
// one says that the claim has had an intent.
type ClaimNote struct {
	// Rebuffs counts the intents in a row that came to nothing.
	Rebuffs int
	// RetryAt is when the same request may be recorded again.
	RetryAt time.Time
	// Rebuffed is what that request was built from.
	Rebuffed Basis
	// Refusal says why that request is not recorded again at all.
	Refusal error
	// ToldAt is when the claim was last told why it gets no intent.
	ToldAt time.Time
	// Invalid means that the claim is a clone that its source does not fit.
	Invalid bool
	// Reschedule asks for the claim to be taken off Rebuffed.SelectedNode.
	Reschedule bool
}

// Basis is what an admin or the scheduler can change to give a claim a new chance.
type Basis struct {
	Class           types.UID
	AttributesClass string
	SelectedNode    string
}

// Claim returns the note on a claim, if there is one.
func (n *Notes) Claim(uid types.UID) (ClaimNote, bool) {
	value, _ := n.claims.Get(uid)
	note, ok := value.(ClaimNote)
	return note, ok
}

// MarkClaim notes that a claim has had an intent.
func (n *Notes) MarkClaim(uid types.UID) { n.EditClaim(uid, func(*ClaimNote) {}) }

// EditClaim changes the note on a claim.
func (n *Notes) EditClaim(uid types.UID, edit func(*ClaimNote)) {
	n.claimsMu.Lock()
	defer n.claimsMu.Unlock()
	note, _ := n.Claim(uid)
	edit(&note)
	n.claims.Set(uid, note, noteLife+max(time.Until(note.RetryAt), 0))
}

// Map is a typed map that is safe for concurrent use. Its zero value is empty.
type Map[K comparable, V any] struct{ entries sync.Map }

// Get returns the value of a key, if it has one.
func (m *Map[K, V]) Get(key K) (V, bool) {
	entry, _ := m.entries.Load(key)
	value, ok := entry.(V)
	return value, ok
}

// Set gives a key a value.
func (m *Map[K, V]) Set(key K, value V) { m.entries.Store(key, value) }

// Delete removes a key.
func (m *Map[K, V]) Delete(key K) { m.entries.Delete(key) }
