package request

import "testing"

func TestSameVolume(t *testing.T) {
	const gce, file = "pd.csi.storage.gke.io", "file.csi.azure.com"
	disk := VolumeID{Driver: gce, Handle: "projects/p/zones/a/disks/d"}
	share := VolumeID{Driver: file, Handle: "group#account#data#"}
	for name, tc := range map[string]struct {
		a, b VolumeID
		want bool
	}{
		"a disk of the same name in another zone":    {disk, VolumeID{Driver: gce, Handle: "projects/p/zones/b/disks/d"}, false},
		"a disk whose zone is not given":             {disk, VolumeID{Driver: gce, Handle: "projects/UNSPECIFIED/zones/UNSPECIFIED/disks/d"}, true},
		"a project given by number":                  {disk, VolumeID{Driver: gce, Handle: "projects/42/zones/a/disks/d"}, true},
		"a share of the same name elsewhere":         {share, VolumeID{Driver: file, Handle: "group#other#data#"}, false},
		"an in-tree share, whose account is a guess": {share, VolumeID{Driver: file, Handle: "#secret#data#", InTree: true}, true},
		"another driver's handle":                    {VolumeID{Driver: "a", Handle: "1"}, VolumeID{Driver: "b", Handle: "1"}, false},
		"no handles":                                 {VolumeID{Driver: "a"}, VolumeID{Driver: "a"}, false},
	} {
		if tc.a.Same(tc.b) != tc.want || tc.b.Same(tc.a) != tc.want {
			t.Errorf("%s: want Same to be %t both ways", name, tc.want)
		}
	}
}
