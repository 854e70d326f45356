// Package volumeid says when two handles are the same volume.
//
// Invariant: when unsure, it says that they are the same, because that prevents a deletion.
package volumeid

import (
	"cmp"
	"path"
	"strings"

	"k8s.io/csi-translation-lib/plugins"
)

const (
	efsDriver = "efs.csi.aws.com"
	// gceMultiZone replaces the zone in a handle that covers all disks with one name.
	gceMultiZone = "multi-zone"
)

// ID identifies a backend volume. Compare two with Same: some drivers have more
// than one spelling for a volume.
type ID struct {
	Driver, Handle string
	// InTree means that the handle comes from an in-tree source, which can lose parts of it.
	InTree bool
}

// Key is equal for any two IDs of a driver that are the Same, so it can be used in
// indexes. It can also be equal for two volumes. Never send it to a driver.
func (id ID) Key() string {
	key, _ := id.split()
	return key
}

// Same reports whether two IDs may name one volume. It says no only when they
// differ in a part that both are known to have right.
func (id ID) Same(other ID) bool {
	key, location := id.split()
	otherKey, otherLocation := other.split()
	if id.Handle == "" || id.Driver != other.Driver || key != otherKey {
		return false
	}
	return id.InTree || other.InTree || location == "" || otherLocation == "" || strings.EqualFold(location, otherLocation)
}

// MatchesName reports whether a person who types name may mean this volume: by any
// spelling of its handle, or by the short ID that a cloud's console and bill show.
// It is for searching. A short ID can be that of several volumes.
func (id ID) MatchesName(name string) bool {
	if id.Same(ID{Driver: id.Driver, Handle: name}) {
		return true
	}
	key, separators := id.Key(), "/"
	switch id.Driver {
	case plugins.AzureDiskDriverName, plugins.AzureFileDriverName:
		name = strings.ToLower(name) // The key is in lower case too.
	case efsDriver:
		separators = "/:"
	}
	return name != "" && name == key[strings.LastIndexAny(key, separators)+1:]
}

// split returns the part of a handle that every spelling has, and the zone or
// account that tells volumes of one key apart, if the handle gives one.
func (id ID) split() (key, location string) {
	switch id.Driver {
	case plugins.GCEPDDriverName:
		// projects/P/zones/Z/disks/NAME. The project is ignored, because it can be a name or a number.
		if parts := strings.Split(id.Handle, "/"); len(parts) >= 6 && parts[5] != "" {
			if zone := parts[3]; zone != plugins.UnspecifiedValue && zone != gceMultiZone {
				location = zone
			}
			return parts[5], location
		}
	case plugins.AzureDiskDriverName:
		return strings.ToLower(id.Handle), ""
	case plugins.AzureFileDriverName:
		// GROUP#ACCOUNT#SHARE#...
		if parts := strings.Split(id.Handle, "#"); len(parts) >= 3 && parts[2] != "" {
			return strings.ToLower(parts[2]), parts[1]
		}
	case plugins.AWSEBSDriverName:
		if volume, err := plugins.KubernetesVolumeIDToEBSVolumeID(id.Handle); err == nil {
			return volume, ""
		}
	case efsDriver:
		// [efs:]FILESYSTEM[:PATH[:ACCESSPOINT]]. DeleteVolume deletes the access point, whatever the path.
		if fileSystem, rest, _ := strings.Cut(strings.TrimPrefix(id.Handle, "efs:"), ":"); fileSystem != "" {
			folder, accessPoint, _ := strings.Cut(rest, ":")
			return fileSystem + ":" + cmp.Or(accessPoint, path.Join("/", folder)), ""
		}
	}
	return id.Handle, ""
}
