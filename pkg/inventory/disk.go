package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// disk is an entry of a backend's listing. What the listing does not show is zero.
type disk struct {
	backend *backend
	// id has the form of a volume handle.
	id       string
	bytes    int64
	diskType string
	location string
	// region is set if a listing covers only one.
	region   string
	created  time.Time
	creating bool
	// bound means that the listing itself shows a Bound PV.
	bound bool
	// attached is nil if the listing cannot show it. Any state but a settled, detached one is true.
	attached   *bool
	detachedAt time.Time
	// purpose is what the disk is for if that is not a claim, such as "a boot disk".
	purpose string
	origin
	// clusters are the marks of the cluster that made it.
	clusters []string
}

// origin is what a disk's name and tags say of the claim that it was made for.
type origin struct {
	madeForClaim bool
	pvName       string
	claim        types.NamespacedName
}

// The prefixes of the tags that name a disk's PV and claim.
const (
	createdFor = "kubernetes.io/created-for/"
	csiPrefix  = "csi.storage.k8s.io/"
)

// generatedName is a provisioner's name for a volume. A copy that someone named after it is not.
var generatedName = regexp.MustCompile(`^pvc-[0-9a-f]{8}[0-9a-f-]*$`)

// originIn reads the tags PREFIX + pv/name, pvc/name and pvc/namespace, under any of the prefixes.
// A backend whose tags can have no slash has a dash for it, and one at the end of any prefix.
func originIn(name string, tags map[string]string, prefixes ...string) (o origin) {
	for _, prefix := range prefixes {
		separator := "-"
		if strings.HasSuffix(prefix, "/") {
			separator = "/"
		}
		o.pvName = cmp.Or(o.pvName, tags[prefix+"pv"+separator+"name"])
		o.claim.Name = cmp.Or(o.claim.Name, tags[prefix+"pvc"+separator+"name"])
		o.claim.Namespace = cmp.Or(o.claim.Namespace, tags[prefix+"pvc"+separator+"namespace"])
	}
	if o.pvName == "" && generatedName.MatchString(name) {
		o.pvName = name
	}
	o.madeForClaim = o.pvName != "" || o.claim.Name != ""
	return o
}

const (
	gibibyte = 1 << 30
	bootDisk = "a boot disk"
)

// size is a whole number, which some tools print as a string.
type size int64

func (s *size) UnmarshalJSON(value []byte) error {
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.Trim(string(value), `"`), ".0"), 10, 63)
	if err != nil && string(value) != "null" {
		return fmt.Errorf("%.40s is no whole number", value)
	}
	*s = size(number)
	return nil
}

// gibibytes returns a size in GiB as bytes. It gives none for one that no disk can have.
func (s size) gibibytes() int64 {
	if s >= 1<<32 {
		return 0
	}
	return int64(s) * gibibyte
}
