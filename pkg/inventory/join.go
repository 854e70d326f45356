package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// use is how much a PV or an intent shows its volume to be in use. If several name one volume, the highest value
// counts.
type use int

const (
	unnamed use = iota
	recorded
	released
	boundWithoutPod
	// boundPodsUnknown means that only the listing can show whether the volume is idle.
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

// joined is one volume: its disk, if a listing has it, and the PV or intent that counts, if any names it.
type joined struct {
	id      volumeid.ID
	backend *backend
	disk    *disk

	use     use
	ref     *Reference
	cluster *Cluster
}

// unowned reports whether no given cluster shows the volume to be its own.
func (v *joined) unowned() bool { return v.use == unnamed || v.ref.Untracked }

type indexKey struct{ driver, key string }

type joiner struct {
	volumes []*joined
	// byKey has the volumes by the Key of their ID, and then by its Scope.
	byKey map[indexKey]map[string][]*joined
	// byPVName has the disks by the PV name in their tags.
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
	// The Key keeps the case of letters where that matters. The folded ID adds the zone and the project.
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
				v.disk = d // It is unknown which listing is newer, so attached wins.
			}
		}
	}
	delete(j.byPVName, "")
}

func (d *disk) isAttached() bool { return d != nil && d.attached != nil && *d.attached }

func (d *disk) isDetached() bool { return d != nil && d.attached != nil && !*d.attached }

func (j *joiner) addReference(c *Cluster, ref *Reference, level use) {
	b := backendOf(ref.ID.Driver)
	id := ref.ID
	if b != nil {
		id = ref.idIn(b)
	}
	if id.Handle == "" {
		// With no handle, two references are the same volume only if they are the same object.
		id = volumeid.ID{Handle: cmp.Or(string(ref.UID), c.Name+"/"+ref.Name)}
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
	if len(found) > 1 && level <= released {
		// A handle with a wildcard for the zone or project can match an unrelated disk of the same name, which
		// must not be reported as waste.
		found = slices.DeleteFunc(found, func(v *joined) bool { return v.disk != nil && !v.disk.madeForClaim })
	}
	if len(found) == 0 && (!ref.Awaited || !ref.MayNotExist) {
		found = append(found, j.add(&joined{id: id, backend: b}))
	}
	for _, v := range found {
		if level > v.use || level == v.use && v.ref.Untracked {
			v.use, v.ref, v.cluster = level, ref, c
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
