// Package inventory matches the disks that storage backends list with the PersistentVolumes
// and intents of clusters, and gives each a verdict and a price. It calls no API.
//
// Invariant: a disk is called Unmatched only if it was made for a claim, nothing shows it
// attached, and no given cluster names it. A file that may be incomplete is an error, because
// the disks of the PVs that it lacks would look unused.
//
// # Adding a backend
//
//  1. Add a file that is named for the backend; hetzner.go is the shortest example. It declares
//     a backend value, and a function that turns one object of the listing into a disk.
//  2. Add that value to backends, below. The help and the error messages of the report then
//     show its listing command.
//  3. Add a sample listing to testdata, and its expected verdicts to samples in backends_test.go.
//  4. Add its list prices, if it has any, to prices.yaml, and its rows to the tables in docs/report.md.
//  5. Run make generate, since the reference includes the help.
//
// A disk's ID must equal the volume handle of its PV. If it cannot, teach package volumeid
// which forms mean the same volume.
package inventory

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// backend is a storage system whose listing can be read. Each has a file of its own.
type backend struct {
	name string
	// drivers are the CSI drivers that provision its disks. The first is used wherever one name is needed. An
	// installation may put a prefix and a dot before any of them.
	drivers []string
	// command prints the listing. If a listing covers only one region, project or pool, the command has the word
	// in placeholder for it, and scope returns the one that a PV's disk is in.
	command, placeholder string
	scope                func(pv *corev1.PersistentVolume, handle string) string

	// An object is recognized as one of its disks if it has any of the fields in signature. It must then have all
	// those in required.
	signature, required []string
	// omitted is a needed field that the tool leaves out when it is empty. If no disk in a file has it, a query
	// may have dropped it. The file is then accepted only if it has a field in incidental, which a query would not
	// have kept.
	omitted    string
	incidental []string
	// undated means that the listing has no creation times.
	undated bool
	// read returns no disk for an entry that takes no space of its own.
	read func(object) (*disk, error)

	// typeParameters are the class parameters, in lower case, that give a disk's type.
	typeParameters []string
	// billedBytes is nil if a disk is billed by its size.
	billedBytes func(*Volume) int64
}

var backends = []*backend{&ebs, &gce, &azure, &hetzner, &cinder, &digitalOcean, &rbd, &longhorn}

// backendOf returns nil for a driver whose listing cannot be read.
func backendOf(driver string) *backend {
	for _, b := range backends {
		if slices.ContainsFunc(b.drivers, func(known string) bool {
			prefix, found := strings.CutSuffix(driver, known)
			return found && (prefix == "" || strings.HasSuffix(prefix, "."))
		}) {
			return b
		}
	}
	return nil
}

// Drivers returns the main driver of each backend whose listing can be read.
func Drivers() (drivers []string) {
	for _, b := range backends {
		drivers = append(drivers, b.drivers[0])
	}
	return drivers
}

// Commands has a line for each backend, with the command that prints its listing.
func Commands() string {
	var lines []string
	for _, b := range backends {
		lines = append(lines, "  "+b.name+": "+b.command)
	}
	return strings.Join(lines, "\n")
}

// typeIn finds a disk's type among a class's parameters or a volume's attributes.
func (b *backend) typeIn(parameters map[string]string) (diskType string) {
	for key, value := range parameters {
		if slices.Contains(b.typeParameters, strings.ToLower(key)) {
			diskType = cmp.Or(diskType, value)
		}
	}
	return diskType
}

// segmentAfter returns the part of a path that follows a name, as the project follows "projects".
func segmentAfter(path, name string) string {
	parts := strings.Split(path, "/")
	if i := slices.IndexFunc(parts[:len(parts)-1], func(part string) bool { return strings.EqualFold(part, name) }); i >= 0 {
		return parts[i+1]
	}
	return ""
}
