package chaos

import (
	"math/rand/v2"
	"slices"
)

// A fate is what one user does.
type fate struct {
	name string
	// share is how many of a thousand users have this fate.
	share int
	steps []step
}

type step func(*user) error

// The beginnings that several fates have.
var (
	inUse = []step{(*user).create, (*user).bind}
	// stuck leaves a waiting claim whose volume exists.
	stuck    = []step{(*user).block, (*user).create, (*user).findVolume}
	retained = then(inUse, (*user).retain, (*user).deleteClaim)
	shelved  = then(retained, (*user).deletePV, (*user).awaitRetained)
	// waiting leaves a Released PV whose delay will not end.
	waiting = slices.Concat([]step{(*user).takeLongDelay}, inUse, []step{(*user).deleteClaim, (*user).awaitReleased})
)

func then(first []step, rest ...step) []step { return slices.Concat(first, rest) }

// fates have shares that add up to 1000. The plugin's are small, since each command lists the whole cluster.
var fates = []fate{
	{"released", 230, then(inUse, (*user).linger, (*user).deleteClaim)},
	{"mid-call", 255, []step{(*user).create, (*user).awaitIntent, (*user).deleteClaim}},
	{"impatient", 190, []step{(*user).create, (*user).linger, (*user).deleteClaim}},
	{"pv-first", 90, then(inUse, (*user).deletePV, (*user).linger, (*user).deleteClaim)},
	{"stays", 40, inUse},
	{"retained", 20, retained},
	{"retained-no-pv", 20, shelved},

	{"recreated", 20, []step{(*user).create, (*user).awaitIntent, (*user).deleteClaim, (*user).recreate, (*user).bind, (*user).deleteClaim}},
	{"given-up", 15, then(stuck, (*user).deleteClaim)},
	{"unretained", 10, then(retained, (*user).linger, (*user).unretain)},
	{"bound-by-hand", 8, then(stuck, (*user).bindByHand)},
	{"static-pv-dropped", 8, then(stuck, (*user).borrow, (*user).deleteClaim)},
	{"shared-folder", 6, slices.Concat([]step{(*user).moveInNextDoor}, stuck, []step{(*user).deleteClaim})},

	{"delayed", 30, slices.Concat([]step{(*user).takeBriefDelay}, inUse, []step{(*user).linger, (*user).deleteClaim})},
	{"delayed-pv-first", 10, slices.Concat([]step{(*user).takeBriefDelay}, inUse, []step{(*user).deletePV, (*user).deleteClaim})},
	{"delayed-shared", 4, slices.Concat([]step{(*user).shareWithDelay}, inUse, []step{(*user).deleteClaim})},
	{"waiting", 4, waiting},
	{"taken-back", 3, then(waiting, (*user).linger, (*user).takeBack)},
	{"taken-back-no-pv", 3, then(waiting, (*user).deletePV, (*user).linger, (*user).takeBack)},
	{"cut-short", 3, then(waiting, (*user).linger, (*user).orderDeletion, (*user).expectGone)},
	{"cleared-up", 3, then(retained, (*user).awaitReleased, (*user).orderDeletion, (*user).expectGone)},

	{"held", 4, then(stuck, (*user).hold, (*user).deleteClaim)},
	{"held-and-released", 4, then(inUse, (*user).awaitBoundIntent, (*user).hold, (*user).deleteClaim, (*user).linger, (*user).release)},
	{"ordered-deleted", 4, then(shelved, (*user).explain, (*user).orderDeletion)},
	{"restored", 4, then(shelved, (*user).restore)},
	{"forgotten", 4, then(shelved, (*user).forget)},
	{"forgotten-in-use", 4, then(inUse, (*user).awaitBoundIntent, (*user).forget, (*user).linger, (*user).deleteClaim)},
	{"retried", 4, then(stuck, (*user).retry, (*user).unblock, (*user).bind)},
}

// deal returns that many fates in a random order. Each comes at least once if there is room.
func deal(random *rand.Rand, count int) []fate {
	dealt := slices.Clone(fates)
	for len(dealt) < count {
		i := 0
		for roll := random.IntN(1000); roll >= fates[i].share; i++ {
			roll -= fates[i].share
		}
		dealt = append(dealt, fates[i])
	}
	random.Shuffle(len(dealt), func(i, j int) { dealt[i], dealt[j] = dealt[j], dealt[i] })
	return dealt[:count]
}
