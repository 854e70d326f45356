package volumeid

import (
	"regexp"
	"strings"

	"k8s.io/csi-translation-lib/plugins"
)

// Matches is a stricter Same, for the report. There a false match is the danger: a disk that is in
// use could be shown as released because of a PV for another disk with the same name. So where
// both IDs give a GCE project or zone, those must agree too.
func (id ID) Matches(other ID) bool {
	if same := id.Same(other); !same || id.Driver != plugins.GCEPDDriverName {
		return same
	}
	_, zone := id.split()
	_, otherZone := other.split()
	project, otherProject := gceProject(id.Handle), gceProject(other.Handle)
	// An in-tree PV can give one zone of a regional disk, and a zone's name starts with its region's.
	return (strings.HasPrefix(zone, otherZone) || strings.HasPrefix(otherZone, zone)) &&
		(project == "" || otherProject == "" || project == otherProject)
}

// Scope separates IDs that have the same Key, for indexes. Two IDs with different scopes never
// match. It is empty if the ID does not say where the volume is.
func (id ID) Scope() string {
	_, location := id.split()
	if id.InTree || location == "" {
		return ""
	}
	if id.Driver != plugins.GCEPDDriverName {
		return strings.ToLower(location)
	}
	if project := gceProject(id.Handle); project != "" {
		return project + "/" + location
	}
	return ""
}

// gceProject is empty for a wildcard, and for a number, which can be any project's.
func gceProject(handle string) string {
	parts := strings.Split(handle, "/")
	if len(parts) < 6 || parts[1] == plugins.UnspecifiedValue || strings.Trim(parts[1], "0123456789") == "" {
		return ""
	}
	return parts[1]
}

const uuid = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	cephHandle         = regexp.MustCompile(`^0001-.*(` + uuid + `)$`)
	migratedCephHandle = regexp.MustCompile(`^mig_.*_image-(` + uuid + `)_`)
)

// RBDImage returns the name of the image behind a handle of ceph-csi. The attributes are
// the volume's, and may be nil. A static volume's handle is its image's name.
func RBDImage(handle string, attributes map[string]string) string {
	if image := attributes["imageName"]; image != "" {
		return image
	}
	if match := migratedCephHandle.FindStringSubmatch(handle); match != nil {
		return "kubernetes-dynamic-pvc-" + match[1]
	}
	if match := cephHandle.FindStringSubmatch(handle); match != nil {
		if prefix := attributes["volumeNamePrefix"]; prefix != "" {
			return prefix + match[1]
		}
		return "csi-vol-" + match[1]
	}
	return handle
}
