package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// Input is all that a report is made from.
type Input struct {
	Now time.Time
	// MinAge is how long a disk may be without its PV.
	MinAge time.Duration
	// Clusters is empty if they are gone.
	Clusters []*Cluster
	Listings []*Listing
	Prices   *Prices
}

// Report is the result. Scripts rely on its JSON form.
type Report struct {
	GeneratedAt time.Time `json:"generatedAt"`
	// Totals has a row for each verdict that some volume has, and Waste adds up those that are waste.
	Totals []VerdictTotal `json:"totals"`
	Waste  Total          `json:"waste"`
	// Volumes has the waste first, and the largest first in each part.
	Volumes []*Volume `json:"volumes"`
	// Missing are the volumes that a PV or an intent names and that are in none of their backend's listings. No
	// total counts them.
	Missing []*Volume `json:"missing"`

	Clusters   []CheckedCluster `json:"clusters"`
	Listings   []CheckedListing `json:"listings"`
	NotChecked []string         `json:"notChecked"`
	// Commands are those that list the backends and regions for which no listing was given.
	Commands []string `json:"commands"`
	// Prices says where the prices are from.
	Prices string `json:"prices"`
}

// Volume is a disk, or what a PV or an intent says of one. Bytes is provisioned, not used.
type Volume struct {
	ID        string  `json:"id"`
	Verdict   Verdict `json:"verdict"`
	Why       string  `json:"why"`
	Bytes     int64   `json:"bytes"`
	Namespace string  `json:"namespace"`
	Claim     string  `json:"claim"`
	// Price is nil if the table has none.
	*Price
	CreatedAt        time.Time `json:"createdAt,omitzero"`
	UnusedSince      time.Time `json:"unusedSince,omitzero"`
	Attached         *bool     `json:"attached,omitempty"`
	Driver           string    `json:"driver,omitempty"`
	Type             string    `json:"type,omitempty"`
	Location         string    `json:"location,omitempty"`
	StorageClass     string    `json:"storageClass,omitempty"`
	PersistentVolume string    `json:"persistentVolume,omitempty"`
	Intent           string    `json:"intent,omitempty"`
	Reason           string    `json:"reason,omitempty"`
	// Cluster is the checked cluster that names the volume. ClusterTag is the cluster in the disk's own tags.
	Cluster    string `json:"cluster,omitempty"`
	ClusterTag string `json:"clusterTag,omitempty"`

	backend *backend
}

// CheckedCluster is a cluster whose PVs were joined.
type CheckedCluster struct {
	Name              string    `json:"name"`
	Server            string    `json:"server,omitempty"`
	ReadAt            time.Time `json:"readAt"`
	PersistentVolumes int       `json:"persistentVolumes"`
	IntentsWithoutPV  int       `json:"intentsWithoutPV"`
}

// CheckedListing is a file whose disks were joined.
type CheckedListing struct {
	Name     string   `json:"name"`
	Backends []string `json:"backends"`
	Disks    int      `json:"disks"`
}

// New matches disks with PVs and intents, and gives each volume a verdict and a price.
func New(in Input) *Report {
	r := &Report{GeneratedAt: in.Now.UTC().Truncate(time.Second), Volumes: []*Volume{}, Missing: []*Volume{}, Clusters: []CheckedCluster{}, Listings: []CheckedListing{}, Prices: in.Prices.description}
	oldest := in.Now
	for _, c := range in.Clusters {
		r.Clusters = append(r.Clusters, CheckedCluster{c.Name, c.Server, c.ReadAt.UTC().Truncate(time.Second), len(c.PVs), len(c.Intents)})
		if c.ReadAt.Before(oldest) {
			oldest = c.ReadAt
		}
	}
	for _, listing := range in.Listings {
		checked := CheckedListing{Name: listing.name, Backends: []string{}, Disks: len(listing.disks)}
		for _, b := range listing.backends {
			checked.Backends = append(checked.Backends, b.name)
		}
		r.Listings = append(r.Listings, checked)
	}

	j := join(in.Listings, in.Clusters)
	evidence, gaps := gatherEvidence(j.volumes, oldest.Add(-in.MinAge)), newGaps(in, j.listed)
	for _, joined := range j.volumes {
		v := describe(joined)
		v.Verdict, v.Why = evidence.verdictOf(joined)
		if !v.Verdict.IsWaste() {
			v.UnusedSince = time.Time{}
		}
		gaps.add(joined, v.Verdict)
		if joined.disk == nil && slices.Contains(j.listed, joined.backend) {
			r.Missing = append(r.Missing, v)
			continue
		}
		if joined.disk != nil || !joined.ref.MayNotExist {
			v.Price = in.Prices.of(v)
		}
		r.Volumes = append(r.Volumes, v)
	}
	slices.SortFunc(r.Volumes, wasteFirst)
	slices.SortFunc(r.Missing, wasteFirst)
	r.NotChecked, r.Commands = gaps.sentences(), gaps.listingCommands()
	r.addUp()
	return r
}

// maxText is the length of the longest name in Kubernetes. Text is cut there, because anyone who can tag a disk
// can write more.
const maxText = 253

func bounded(s string) string { return text.Line(s, maxText) }

// describe takes a volume's owner from the cluster if it can, and its size, type and age from the backend.
func describe(j *joined) *Volume {
	v := &Volume{backend: j.backend}
	d, ref := j.disk, j.ref
	if ref != nil {
		v.ID, v.Driver, v.Bytes, v.CreatedAt, v.UnusedSince = cmp.Or(ref.ID.Handle, ref.VolumeName, ref.Name), ref.ID.Driver, ref.Bytes, ref.Created, ref.UnusedSince
		v.Namespace, v.Claim, v.StorageClass, v.Reason, v.Cluster = ref.Claim.Namespace, ref.Claim.Name, ref.Class, ref.Reason, j.cluster.Name
		if j.use == recorded {
			v.Intent = ref.Name
		} else {
			v.PersistentVolume = ref.Name
		}
		if j.backend != nil && ref.ID.Handle != "" {
			v.ID = j.id.Handle
		}
		if j.backend != nil {
			v.Type = cmp.Or(ref.diskType, j.backend.typeIn(j.cluster.Classes[ref.Class].Parameters))
		}
	}
	if d != nil {
		v.ID, v.Driver, v.Bytes, v.CreatedAt = d.id, cmp.Or(v.Driver, j.id.Driver), d.bytes, cmp.Or(d.created, v.CreatedAt)
		v.Type, v.Location, v.Attached, v.ClusterTag = cmp.Or(d.diskType, v.Type), d.location, d.attached, strings.Join(d.clusters, ",")
		if v.Claim == "" {
			v.Namespace, v.Claim = d.claim.Namespace, d.claim.Name
		}
		v.PersistentVolume = cmp.Or(v.PersistentVolume, d.pvName)
		// A volume that was restored from a backup can have a time from before it was made.
		if d.isDetached() && d.detachedAt.After(v.UnusedSince) && d.detachedAt.After(d.created) {
			v.UnusedSince = d.detachedAt
		}
	}
	for _, field := range []*string{&v.Namespace, &v.Claim, &v.Driver, &v.Type, &v.Location, &v.StorageClass, &v.PersistentVolume, &v.Reason, &v.ClusterTag} {
		*field = bounded(*field)
	}
	v.CreatedAt, v.UnusedSince = v.CreatedAt.UTC().Truncate(time.Second), v.UnusedSince.UTC().Truncate(time.Second)
	return v
}

func wasteFirst(a, b *Volume) int {
	if a.Verdict.IsWaste() != b.Verdict.IsWaste() {
		if a.Verdict.IsWaste() {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), strings.Compare(a.ID, b.ID))
}

// Filter selects volumes. The zero value selects all.
type Filter struct {
	Verdicts          []Verdict
	Namespace, Driver string
}

// Narrow drops the volumes that a filter does not select. It runs after the matching, so it changes no verdict.
func (r *Report) Narrow(f Filter) {
	ofDriver := backendOf(f.Driver)
	drop := func(v *Volume) bool {
		return len(f.Verdicts) > 0 && !slices.Contains(f.Verdicts, v.Verdict) || f.Namespace != "" && v.Namespace != f.Namespace ||
			// A listing does not say which of a backend's drivers made a disk.
			f.Driver != "" && v.Driver != f.Driver && (v.Cluster != "" || v.backend != ofDriver)
	}
	if f.Namespace != "" && slices.ContainsFunc(r.Volumes, func(v *Volume) bool { return v.Namespace == "" && v.Verdict.IsWaste() }) {
		r.NotChecked = append(r.NotChecked, "Waste whose namespace is unknown. There is some, and -n leaves it out.")
	}
	r.Volumes, r.Missing = slices.DeleteFunc(r.Volumes, drop), slices.DeleteFunc(r.Missing, drop)
	r.addUp()
}

// Knows reports whether a driver belongs to a known backend, or is named in one of the clusters.
func (in Input) Knows(driver string) bool {
	return backendOf(driver) != nil || slices.ContainsFunc(in.Clusters, func(c *Cluster) bool {
		return slices.ContainsFunc(slices.Concat(c.PVs, c.Intents), func(ref *Reference) bool { return ref.ID.Driver == driver }) ||
			slices.ContainsFunc(slices.Collect(maps.Values(c.Classes)), func(class Class) bool { return class.Driver == driver })
	})
}
