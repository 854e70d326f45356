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
	// region is set for a backend whose listings cover one region each.
	region   string
	created  time.Time
	creating bool
	// bound means that the listing itself shows a Bound PV.
	bound bool
	// attached is nil if the listing cannot show it. It is false only if the disk is certainly detached.
	attached   *bool
	detachedAt time.Time
	// purpose is what the disk is for if that is not a claim, such as "a boot disk".
	purpose string
	origin
	// clusters are the names that the disk's tags give to the cluster that created it.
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

// generatedName matches the name that a provisioner gives a volume, and not that of a copy which someone named
// after it.
var generatedName = regexp.MustCompile(`^pvc-[0-9a-f]{8}[0-9a-f-]*$`)

// originIn reads the tags PREFIX + pv/name, pvc/name and pvc/namespace, for each of the prefixes. If a prefix does
// not end in a slash, the backend allows none in a tag, and the tags have a dash instead.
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

// gibibytes converts a size in GiB to bytes. It returns 0 for an impossibly large one.
func (s size) gibibytes() int64 {
	if s >= 1<<32 {
		return 0
	}
	return int64(s) * gibibyte
}
