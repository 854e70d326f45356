package volumeid_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

func TestSameVolume(t *testing.T) {
	const gce, file, efs = "pd.csi.storage.gke.io", "file.csi.azure.com", "efs.csi.aws.com"
	for name, c := range map[string]struct {
		driver, a, b string
		want         bool
	}{
		"a disk of the same name in another zone": {gce, "projects/p/zones/a/disks/d", "projects/p/zones/b/disks/d", false},
		"a disk whose zone is not given":          {gce, "projects/p/zones/a/disks/d", "projects/UNSPECIFIED/zones/UNSPECIFIED/disks/d", true},
		"a disk in several zones":                 {gce, "projects/p/zones/a/disks/d", "projects/p/zones/multi-zone/disks/d", true},
		"a project given by number":               {gce, "projects/p/zones/a/disks/d", "projects/42/zones/a/disks/d", true},
		"a share of the same name elsewhere":      {file, "group#account#data#", "group#other#data#", false},
		"a share with a longer handle":            {file, "group#account#data#", "#Account#Data##pvc-1#ns", true},
		"a disk in capitals":                      {"disk.csi.azure.com", "/subscriptions/s/disks/d", "/subscriptions/S/disks/D", true},
		"a volume as a URL":                       {"ebs.csi.aws.com", "vol-1", "aws://zone/vol-1", true},
		"an access point with its type":           {efs, "efs:fs-1::fsap-2", "fs-1::fsap-2", true},
		"a folder in an access point":             {efs, "fs-1:/logs:fsap-2", "fs-1::fsap-2", true},
		"another access point":                    {efs, "fs-1::fsap-2", "fs-1::fsap-3", false},
		"a file system and its root":              {efs, "fs-1", "efs:fs-1:/", true},
		"another driver's capitals":               {"other", "a", "A", false},
		"no handles":                              {efs, "", "", false},
	} {
		a, b := volumeid.ID{Driver: c.driver, Handle: c.a}, volumeid.ID{Driver: c.driver, Handle: c.b}
		if a.Same(b) != c.want || b.Same(a) != c.want || c.want && a.Key() != b.Key() {
			t.Errorf("%s: want Same to be %t both ways, and one key if so", name, c.want)
		}
	}
	if (volumeid.ID{Driver: "a", Handle: "1"}).Same(volumeid.ID{Driver: "b", Handle: "1"}) {
		t.Error("two drivers have one volume")
	}
	if !(volumeid.ID{Driver: file, Handle: "group#account#data#"}).Same(volumeid.ID{Driver: file, Handle: "#guess#data#", InTree: true}) {
		t.Error("an in-tree share is told apart by its account, which is a guess")
	}
}

func TestAFolderMentionsItsVolume(t *testing.T) {
	const name, cluster = "pvc-0b1c5e0e-7d3a-4c59-9d55-3f6a1e2b8c47", "11111111-2222-3333-4444-555555555555"
	for _, c := range []struct {
		path, volume string
		want         bool
	}{
		{"/export/" + name + "/db", name, true},
		{"/export/team-db-" + name + "-" + cluster, name, true},
		{"/volumes/csi-vol-" + name[4:], "0001-0024-" + cluster + "-0000000000000001-" + name[4:], true},
		{"/mnt/4711", "4711", true},
		{"/mnt/47110", "4711", false},
		{"/volumes/" + cluster, "0001-0024-" + cluster + "-" + name[4:], false},
	} {
		pv := &corev1.PersistentVolume{}
		pv.Spec.NFS = &corev1.NFSVolumeSource{Server: "nas", Path: c.path}
		if got := sets.New(volumeid.Mentions(pv)...).HasAny(volumeid.Words(c.volume)...); got != c.want {
			t.Errorf("%s mentions %s: got %t", c.path, c.volume, got)
		}
	}
}
