package chaos

import (
	"math/rand/v2"
	"slices"
)

// A script is what one user does.
type script struct {
	name string
	// share is how many of a thousand users have this script.
	share int
	steps []step
}

type step func(*user) error

// The beginnings that several scripts have.
var (
	inUse = []step{(*user).create, (*user).bind}
	// stuck leaves a waiting claim whose volume exists.
	stuck        = []step{(*user).block, (*user).create, (*user).findVolume}
	retained     = then(inUse, (*user).retain, (*user).deleteClaim)
	retainedNoPV = then(retained, (*user).deletePV, (*user).awaitRetained)
	// waiting leaves a Released PV whose delay will not end.
	waiting = slices.Concat([]step{(*user).takeLongDelay}, inUse, []step{(*user).deleteClaim, (*user).awaitReleased})
)

func then(first []step, rest ...step) []step { return slices.Concat(first, rest) }

// scripts have shares that add up to 1000. The plugin's are small, since each command lists the whole cluster.
var scripts = []script{
	{"released", 230, then(inUse, (*user).waitAWhile, (*user).deleteClaim)},
	{"mid-call", 255, []step{(*user).create, (*user).awaitIntent, (*user).deleteClaim}},
	{"impatient", 190, []step{(*user).create, (*user).waitAWhile, (*user).deleteClaim}},
	{"pv-first", 90, then(inUse, (*user).deletePV, (*user).waitAWhile, (*user).deleteClaim)},
	{"stays", 40, inUse},
	{"retained", 20, retained},
	{"retained-no-pv", 20, retainedNoPV},

	{"recreated", 20, []step{(*user).create, (*user).awaitIntent, (*user).deleteClaim, (*user).recreate, (*user).bind, (*user).deleteClaim}},
	{"given-up", 15, then(stuck, (*user).deleteClaim)},
	{"unretained", 10, then(retained, (*user).waitAWhile, (*user).setDelete)},
	{"bound-by-hand", 8, then(stuck, (*user).bindByHand)},
	{"static-pv-dropped", 8, then(stuck, (*user).useThroughStaticPV, (*user).deleteClaim)},
	{"shared-folder", 6, slices.Concat([]step{(*user).useSharedFolder}, stuck, []step{(*user).deleteClaim})},

	{"delayed", 30, slices.Concat([]step{(*user).takeBriefDelay}, inUse, []step{(*user).waitAWhile, (*user).deleteClaim})},
	{"delayed-pv-first", 10, slices.Concat([]step{(*user).takeBriefDelay}, inUse, []step{(*user).deletePV, (*user).deleteClaim})},
	{"delayed-shared", 4, slices.Concat([]step{(*user).shareWithDelay}, inUse, []step{(*user).deleteClaim})},
	{"waiting", 4, waiting},
	{"restored-in-delay", 3, then(waiting, (*user).waitAWhile, (*user).restoreReleased)},
	{"restored-in-delay-no-pv", 3, then(waiting, (*user).deletePV, (*user).waitAWhile, (*user).restoreReleased)},
	{"cut-short", 3, then(waiting, (*user).waitAWhile, (*user).orderDeletion, (*user).expectGone)},
	{"cleared-up", 3, then(retained, (*user).awaitReleased, (*user).orderDeletion, (*user).expectGone)},

	{"held", 4, then(stuck, (*user).hold, (*user).deleteClaim)},
	{"held-and-released", 4, then(inUse, (*user).awaitBoundIntent, (*user).hold, (*user).deleteClaim, (*user).waitAWhile, (*user).release)},
	{"ordered-deleted", 4, then(retainedNoPV, (*user).explain, (*user).orderDeletion)},
	{"restored", 4, then(retainedNoPV, (*user).restore)},
	{"forgotten", 4, then(retainedNoPV, (*user).forget)},
	{"forgotten-in-use", 4, then(inUse, (*user).awaitBoundIntent, (*user).forget, (*user).waitAWhile, (*user).deleteClaim)},
	{"retried", 4, then(stuck, (*user).retry, (*user).unblock, (*user).bind)},
}

// assignScripts returns that many scripts in a random order. Each comes at least once if there is room.
func assignScripts(random *rand.Rand, count int) []script {
	assigned := slices.Clone(scripts)
	for len(assigned) < count {
		i := 0
		for roll := random.IntN(1000); roll >= scripts[i].share; i++ {
			roll -= scripts[i].share
		}
		assigned = append(assigned, scripts[i])
	}
	random.Shuffle(len(assigned), func(i, j int) { assigned[i], assigned[j] = assigned[j], assigned[i] })
	return assigned[:count]
}
