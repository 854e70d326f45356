// Package inventory joins the disks that storage backends list to the PersistentVolumes
// and intents of clusters, and gives each a verdict and a price.
//
// Invariant: a disk is called Unmatched only if a claim made it, nothing shows it attached,
// and no given cluster names it. A file that may be incomplete is an error, never fewer PVs.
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
	// drivers provision its disks. The first stands for all. An installation may put a prefix and a dot before any.
	drivers []string
	// command prints the listing. If it covers only a part of the account, it has the word in
	// placeholder for that part, and scope says in which part a PV's disk is.
	command, placeholder string
	scope                func(pv *corev1.PersistentVolume, handle string) string

	// An object is one of its disks if it has any of the fields in signature. It must then have all that are required.
	signature, required []string
	// omitted is a needed field that the tool leaves out where it is empty. If no disk of a file
	// has it, one of the fields in incidental must show that nobody picked the fields.
	omitted    string
	incidental []string
	// undated means that the listing has no creation times.
	undated bool
	// read returns no disk for an entry that takes no space of its own.
	read func(object) (*disk, error)

	// typeParameters are those of a class that give a disk's type, in lower case.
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

// Drivers returns a driver of each backend whose listing can be read.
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
