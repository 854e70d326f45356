package audit

import (
	"slices"
	"time"
)

const (
	// listingsToAgree is how many complete listings it takes to make a finding.
	listingsToAgree = 2
	// listingsToForget is how many in a row must lack a suspect. Pages can skip
	// entries, so one is not enough.
	listingsToForget = 3
)

// suspects are the listed volumes that nothing names, by the key of their handle.
type suspects map[string]*suspect

type suspect struct {
	firstListed time.Time
	// sightings counts listings that had it, and absences the latest that did not.
	sightings, absences int
}

// observe takes the unnamed volumes of a complete listing, and returns the keys
// of those that earlier listings had too, in order.
func (s suspects) observe(unnamed listing, now time.Time) (agreed []string) {
	for key, suspect := range s {
		if suspect.absences++; unnamed[key] == nil && suspect.absences >= listingsToForget {
			delete(s, key)
		}
	}
	for key := range unnamed {
		if s[key] == nil {
			s[key] = &suspect{firstListed: now}
		}
		s[key].absences = 0
		if s[key].sightings++; s[key].sightings >= listingsToAgree {
			agreed = append(agreed, key)
		}
	}
	slices.Sort(agreed)
	return agreed
}
