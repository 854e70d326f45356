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
	// claimsMu makes an edit of a claim's note atomic.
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
	Secret         map[string]string
	ProtectsSource bool
}

// UnrecordedVolume returns the volume, if any, that nothing would name if the intent were deleted now.
func (n IntentNote) UnrecordedVolume() *v1alpha1.IntentSpec {
	if n.Seen.OwnPV {
		return nil
	}
	return n.Memory.UnstoredResult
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
func (n *Notes) HandOver(id ledger.WriteID, secret map[string]string) {
	n.handovers.Set(id, secret, noteLife)
}

// TakeOver returns, once, the secret of an intent that this process recorded.
func (n *Notes) TakeOver(intent *standing.Intent) (secret map[string]string, ours bool) {
	key := ledger.WriteIDOf(intent)
	value, ours := n.handovers.Get(key)
	if ours {
		n.handovers.Delete(key)
		secret = value.(map[string]string)
	}
	return secret, ours
}

// Claim returns the note on a claim. There is one if the claim has had an intent.
func (n *Notes) Claim(uid types.UID) (lifecycle.ClaimMemory, bool) {
	value, _ := n.claims.Get(uid)
	note, ok := value.(lifecycle.ClaimMemory)
	return note, ok
}

// MarkClaim notes that a claim has had an intent.
func (n *Notes) MarkClaim(uid types.UID) { n.EditClaim(uid, func(*lifecycle.ClaimMemory) {}) }

// EditClaim changes the note on a claim.
func (n *Notes) EditClaim(uid types.UID, edit func(*lifecycle.ClaimMemory)) {
	n.claimsMu.Lock()
	defer n.claimsMu.Unlock()
	note, _ := n.Claim(uid)
	edit(&note)
	n.claims.Set(uid, note, noteLife+max(time.Until(note.RetryAt), 0))
}
