package backend

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// step makes one random call in random modes.
func step(b *Backend, random *rand.Rand) []Change {
	chance := func() bool { return random.IntN(4) == 0 }
	b.Config.Modes = Modes{
		CreateThenInternal: chance(), NamesPerZone: chance(), ForgetOnConflict: chance(),
		DestructiveReplay: chance(), NoLock: chance(), SharedFolders: chance(),
	}
	name := strconv.Itoa(random.IntN(20))
	var id string
	if len(b.send) > 0 {
		id = b.send[random.IntN(len(b.send))].id
	}
	var changes []Change
	switch n := random.IntN(100); {
	case n == 0:
		changes = b.ForgetNames()
	case n < 5:
		_, changes, _ = b.CreateSnapshot(name, id, epoch)
	case n < 10:
		changes, _ = b.DeleteSnapshot(b.snapshotNames[name])
	case n < 50:
		changes, _ = b.Delete(id, nil)
	default:
		r := Request{Name: name, Parameters: map[string]string{"subDir": strconv.Itoa(random.IntN(2))}}
		if chance() {
			r.Source.SnapshotID = b.snapshotNames[name]
		}
		_, changes, _ = b.Create(r, epoch)
	}
	return changes
}

func TestChangesRebuildTheBackend(t *testing.T) {
	config := Config{Seed: 1, Zones: []string{"a", "b"}}
	original, rebuilt, random := New(config), New(config), rand.New(rand.NewPCG(1, 2))
	seen := map[string]bool{}
	for range 20_000 {
		for _, change := range step(original, random) {
			rebuilt.Apply(change)
			if change.Kind == VolumeCreated {
				if seen[change.Volume.ID] {
					t.Fatalf("ID %s came twice", change.Volume.ID)
				}
				seen[change.Volume.ID] = true
			}
		}
	}
	if diff := cmp.Diff(original, rebuilt, cmp.AllowUnexported(Backend{}, listed{}), cmpopts.IgnoreFields(Backend{}, "Config", "random")); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkStep(b *testing.B) {
	backend, random := New(Config{Zones: []string{"a", "b"}}), rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		step(backend, random)
	}
}
