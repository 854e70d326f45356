package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// use is what a reference says of its volume. Of several references, the one with the greatest counts.
type use int

const (
	unnamed use = iota
	recorded
	released
	boundWithoutPod
	// boundPodsUnknown leaves it to the listing whether the volume is idle.
	boundPodsUnknown
	used
)

func (c *Cluster) useOf(pv *Reference) use {
	switch {
	case !pv.claimed:
		return released
	case pv.phase != corev1.VolumeBound || c.UsedClaims.Has(pv.Claim):
		return used
	case c.UsedClaims == nil:
		return boundPodsUnknown
	default:
		return boundWithoutPod
	}
}

// joined is one volume: its disk if a listing has it, and the reference that counts if anything names it.
type joined struct {
	id      volumeid.ID
	backend *backend
	disk    *disk

	use     use
	ref     *Reference
	cluster *Cluster
}

// unowned reports a volume of which no given cluster says that it is its own.
func (v *joined) unowned() bool { return v.use == unnamed || v.ref.Untracked }

type indexKey struct{ driver, key string }

type joiner struct {
	volumes []*joined
	// byKey has them by their IDs' Key, and then by their Scope.
	byKey map[indexKey]map[string][]*joined
	// byPVName has disks by the name that they were asked for under.
	byPVName map[string][]*joined
	// listed are the backends of which a listing was given.
	listed []*backend
}

// join returns each volume once, however many listings, PVs and intents have it.
func join(listings []*Listing, clusters []*Cluster) *joiner {
	j := &joiner{byKey: map[indexKey]map[string][]*joined{}, byPVName: map[string][]*joined{}}
	j.addDisks(listings)
	for _, c := range clusters {
		for _, pv := range c.PVs {
			j.addReference(c, pv, c.useOf(pv))
		}
	}
	for _, c := range clusters {
		for _, intent := range c.Intents {
			j.addReference(c, intent, recorded)
		}
	}
	return j
}

func (j *joiner) add(v *joined) *joined {
	key, scope := indexKey{v.id.Driver, v.id.Key()}, v.id.Scope()
	if j.byKey[key] == nil {
		j.byKey[key] = map[string][]*joined{}
	}
	j.volumes, j.byKey[key][scope] = append(j.volumes, v), append(j.byKey[key][scope], v)
	return v
}

func (j *joiner) addDisks(listings []*Listing) {
	// The Key says whether case matters, and the rest of an ID has the zone and the project.
	type spelling struct{ driver, key, folded string }
	seen := map[spelling]*joined{}
	for _, listing := range listings {
		for _, b := range listing.backends {
			if !slices.Contains(j.listed, b) {
				j.listed = append(j.listed, b)
			}
		}
		for _, d := range listing.disks {
			id := volumeid.ID{Driver: d.backend.drivers[0], Handle: d.id}
			exact := spelling{id.Driver, id.Key(), strings.ToLower(d.id)}
			if v := seen[exact]; v == nil {
				seen[exact] = j.add(&joined{id: id, backend: d.backend, disk: d})
				j.byPVName[d.pvName] = append(j.byPVName[d.pvName], seen[exact])
			} else if d.isAttached() && !v.disk.isAttached() {
				v.disk = d // Nothing says which listing is the later one.
			}
		}
	}
	delete(j.byPVName, "")
}

func (d *disk) isAttached() bool { return d != nil && d.attached != nil && *d.attached }

func (d *disk) isDetached() bool { return d != nil && d.attached != nil && !*d.attached }

func (j *joiner) addReference(c *Cluster, ref *Reference, says use) {
	b := backendOf(ref.ID.Driver)
	id := ref.ID
	if b != nil {
		id = ref.idIn(b)
	}
	if id.Handle == "" {
		// Only the same object, given twice, is the same volume.
		id = volumeid.ID{Handle: cmp.Or(string(ref.uid), c.Name+"/"+ref.Name)}
	}
	found := j.find(id)
	if ref.ID.Handle == "" {
		found = append(found, j.byPVName[ref.VolumeName]...)
	} else if b == nil && strings.Trim(id.Handle, "0123456789") != "" {
		// A driver can be installed under any name. A bare number could be any backend's ID.
		for _, listed := range j.listed {
			found = append(found, j.find(ref.idIn(listed))...)
		}
	}
	if len(found) > 1 && says <= released {
		// A wildcard may fit a disk that merely has the name. That must not become waste.
		found = slices.DeleteFunc(found, func(v *joined) bool { return v.disk != nil && !v.disk.madeForClaim })
	}
	if len(found) == 0 && (!ref.Awaited || !ref.MayNotExist) {
		found = append(found, j.add(&joined{id: id, backend: b}))
	}
	for _, v := range found {
		if says > v.use || says == v.use && v.ref.Untracked {
			v.use, v.ref, v.cluster = says, ref, c
		}
	}
}

func (j *joiner) find(id volumeid.ID) []*joined {
	byScope, scope := j.byKey[indexKey{id.Driver, id.Key()}], id.Scope()
	candidates := slices.Concat(byScope[scope], byScope[""])
	if scope == "" {
		candidates = slices.Concat(slices.Collect(maps.Values(byScope))...)
	}
	return slices.DeleteFunc(candidates, func(v *joined) bool { return !id.Matches(v.id) })
}
