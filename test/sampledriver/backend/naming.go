package backend

import (
	"cmp"
	"net/url"
	"strings"
)

// folderTokens maps the tokens of the NFS and EFS drivers to the parameters that give their values.
var folderTokens = map[string]string{
	"${pvc.metadata.name}":      "csi.storage.k8s.io/pvc/name",
	"${pvc.metadata.namespace}": "csi.storage.k8s.io/pvc/namespace",
	"${pv.metadata.name}":       "csi.storage.k8s.io/pv/name",
	"${.PVC.name}":              "csi.storage.k8s.io/pvc/name",
	"${.PVC.namespace}":         "csi.storage.k8s.io/pvc/namespace",
	"${.PV.name}":               "csi.storage.k8s.io/pv/name",
}

func (b *Backend) newID(v Volume) (string, uint64) {
	id, serial := b.nextID("vol")
	switch modes := b.Config.Modes; {
	case modes.NameIsID:
		id = v.Name
	case modes.IDFormat != "":
		id = strings.NewReplacer("{unique}", strings.TrimPrefix(id, "vol-"), "{name}", v.Name, "{zone}", v.Zone).Replace(modes.IDFormat)
	}
	return id, serial
}

func (b *Backend) folder(v Volume) string {
	modes := b.Config.Modes
	shared := v.Parameters[cmp.Or(modes.FolderParameter, "subDir")]
	if shared == "" || !modes.SharedFolders {
		const longestFileName = 255
		name := url.PathEscape(v.ID)
		return name[max(0, len(name)-longestFileName):]
	}
	for token, key := range folderTokens {
		if value, given := v.Parameters[key]; given {
			shared = strings.ReplaceAll(shared, token, value)
		}
	}
	return "shared-" + url.PathEscape(shared)
}
