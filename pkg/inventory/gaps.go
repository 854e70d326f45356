package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// plainWord matches what can be pasted into a shell unquoted, and is not a flag.
var plainWord = regexp.MustCompile(`^\w[\w./:-]{0,127}$`)

// gaps collects what a report could not check.
type gaps struct {
	in     Input
	listed []*backend

	// commands maps each listing command to its forms for the regions, projects or pools that were seen.
	commands map[string]sets.Set[string]
	// Each of these is a set of backends' names.
	unlisted, withoutAttachment, withoutAge, unmatched, named, shared sets.Set[string]
	unknownDrivers                                                    sets.Set[string]
	// The cluster tags of Unmatched disks, and of those that a checked cluster names.
	unmatchedTags, namedTags sets.Set[string]

	missing         int
	newestUnmatched time.Time
	// mayShareFolder means that some waste is of an unknown backend, and so may be a folder rather than a disk.
	mayShareFolder bool
}

func newGaps(in Input, listed []*backend) *gaps {
	g := &gaps{in: in, listed: listed, commands: map[string]sets.Set[string]{}}
	for _, set := range []*sets.Set[string]{
		&g.unlisted, &g.withoutAttachment, &g.withoutAge, &g.unmatched, &g.named, &g.shared, &g.unknownDrivers, &g.unmatchedTags, &g.namedTags,
	} {
		*set = sets.New[string]()
	}
	// A class may have leaked disks, and have no PV left.
	for _, c := range in.Clusters {
		for _, class := range c.Classes {
			if b := backendOf(class.Driver); b != nil && !slices.Contains(listed, b) {
				g.suggest(b, class.Driver, "")
			}
		}
	}
	return g
}

func (g *gaps) add(v *joined, verdict Verdict) {
	b, d := v.backend, v.disk
	switch {
	case b == nil && v.ref.ID.Driver != "":
		g.unknownDrivers.Insert(v.ref.ID.Driver)
	case b == nil:
	case d == nil:
		if slices.Contains(g.listed, b) {
			g.missing++
		}
		g.suggest(b, v.ref.ID.Driver, v.ref.scope)
	case !v.unowned():
		g.named.Insert(b.name)
		g.namedTags.Insert(d.clusters...)
	case verdict == Unmatched:
		g.unmatched.Insert(b.name)
		g.unmatchedTags.Insert(d.clusters...)
		if d.created.After(g.newestUnmatched) {
			g.newestUnmatched = d.created
		}
	case verdict == OtherCluster:
		g.shared.Insert(b.name)
	}
	g.mayShareFolder = g.mayShareFolder || b == nil && (verdict == Released || verdict == Recorded)
	if d != nil && d.attached == nil {
		g.withoutAttachment.Insert(b.name)
	}
	if d != nil && d.created.IsZero() {
		g.withoutAge.Insert(b.name)
	}
}

// suggest adds the command that lists a backend's disks in a scope. The scope is empty if it is unknown.
func (g *gaps) suggest(b *backend, driver, scope string) {
	if !slices.Contains(g.listed, b) {
		g.unlisted.Insert(b.name)
	}
	general := b.command + autoModeFlag(driver)
	if g.commands[general] == nil {
		g.commands[general] = sets.New[string]()
	}
	if plainWord.MatchString(scope) {
		g.commands[general].Insert(strings.Replace(general, b.placeholder, scope, 1))
	}
}

// listingCommands leaves the placeholder in a command only if no PV shows its value.
func (g *gaps) listingCommands() []string {
	all := []string{}
	for general, filledIn := range g.commands {
		all = append(all, sets.List(filledIn)...)
		if filledIn.Len() == 0 {
			all = append(all, general)
		}
	}
	slices.Sort(all)
	return all
}

// maxNamed bounds the names in a sentence.
const maxNamed = 10

func (g *gaps) sentences() []string {
	all := []string{}
	about := func(names sets.Set[string], format string) {
		if list := sets.List(names); len(list) > maxNamed {
			all = append(all, fmt.Sprintf(format, fmt.Sprintf("%s and %d more", bounded(strings.Join(list[:maxNamed], ", ")), len(list)-maxNamed)))
		} else if len(list) > 0 {
			all = append(all, fmt.Sprintf(format, bounded(strings.Join(list, ", "))))
		}
	}
	switch {
	case len(g.in.Listings) == 0:
	case len(g.in.Clusters) == 0:
		all = append(all, "Any cluster. If one still exists, a scaled-down database in it is Unmatched too.")
	default:
		all = append(all, "Any other cluster. A scaled-down database in one looks like waste too.")
		about(g.unmatched.Difference(g.named), "Perhaps the cluster that owns the disks of %s: no checked cluster names any of them.")
	}
	about(g.unmatched.Intersection(g.shared), "The cluster that has the OtherCluster disks of %s. It may own Unmatched ones too.")
	about(g.unmatchedTags.Difference(g.namedTags), "The clusters in the tags of Unmatched disks, if they still exist: %s.")
	about(g.withoutAttachment, "Whether disks of %s are attached: the listing cannot show it.")
	about(g.withoutAge, "The age of disks of %s: the listing cannot show it, so one that is being provisioned is Unmatched too.")

	saved, quiet, empty := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, c := range g.in.Clusters {
		all = append(all, c.NotChecked...)
		if c.Server == "" {
			saved.Insert(c.Name)
		}
		if c.Server == "" && !g.newestUnmatched.IsZero() && !slices.ContainsFunc(c.PVs, func(pv *Reference) bool { return pv.Created.After(g.newestUnmatched) }) {
			quiet.Insert(c.Name)
		}
	}
	for _, listing := range g.in.Listings {
		if len(listing.disks) == 0 {
			empty.Insert(listing.name)
		}
	}
	about(quiet, "Whether %s is older than its modification time: an Unmatched disk is newer than all of its PVs.")
	about(empty, "Why %s has no disks: a command that fails can print an empty list too.")
	if g.missing > 0 {
		all = append(all, fmt.Sprintf("The disks that a PV or an intent names and no listing has: %d.", g.missing))
	}
	if g.mayShareFolder {
		all = append(all, "Whether another PV reaches the folder of a Released or Recorded volume by its path.")
	}
	about(saved, "Pods and intents, which %s cannot show. A Bound disk is Idle only if it is detached.")
	about(g.unlisted, "Disks of %s that the cluster does not name: no listing was given.")
	about(g.unknownDrivers, "Disks of %s that the cluster does not name: the report reads no listing of that backend.")
	if len(g.in.Listings) > 0 {
		all = append(all, "Snapshots, and any region, account or pool that the listings leave out.")
	}
	return all
}
