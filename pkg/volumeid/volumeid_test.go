package volumeid_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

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

func TestMentionsAreWholeWords(t *testing.T) {
	words := volumeid.Mentions(&corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		ClaimRef:               &corev1.ObjectReference{Namespace: "shop", Name: "data"},
		PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nas", Path: "/export/pvc-12/db"}},
	}})
	if !slices.Contains(words, "pvc-12") || !slices.Contains(words, "shop/data") || slices.Contains(words, "pvc-1") {
		t.Errorf("got %q", words)
	}
}
