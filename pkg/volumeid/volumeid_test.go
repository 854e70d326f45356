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
	const image = "aaaaaaaa-bbbb-cccc-dddd-0123456789ab"
	for _, c := range []struct {
		path, volume string
		want         bool
	}{
		{"/export/" + name + "/db", name, true},
		{"/export/team-db-" + name + "-" + cluster, name, true},
		{"/volumes/csi-vol-" + image, "0001-0024-" + cluster + "-0000000000000001-" + image, true},
		{"/subscriptions/" + cluster, "group#account#" + name + "###" + cluster, false},
		{"/mnt/4711", "4711", true},
		{"/mnt/47110", "4711", false},
		{"/volumes/" + cluster, "0001-0024-" + cluster + "-" + image, false},
	} {
		pv := &corev1.PersistentVolume{}
		pv.Spec.NFS = &corev1.NFSVolumeSource{Server: "nas", Path: c.path}
		if got := sets.New(volumeid.Mentions(pv)...).HasAny(volumeid.Words(name, c.volume)...); got != c.want {
			t.Errorf("%s mentions %s: got %t", c.path, c.volume, got)
		}
	}
}

func TestIDsInPathsMatchTheWordsOfAHandle(t *testing.T) {
	const image = "aaaaaaaa-bbbb-cccc-dddd-0123456789ab"
	words := volumeid.Words("pvc-1", "0001-0009-rook-ceph-0000000000000001-"+image)
	for name, c := range map[string]struct {
		source corev1.PersistentVolumeSource
		want   bool
	}{
		"a folder":       {corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/mnt/csi-vol-" + image}}, true},
		"an attribute":   {corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{VolumeAttributes: map[string]string{"rootPath": "/csi-vol-" + image}}}, true},
		"an image":       {corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{VolumeHandle: "csi-vol-" + image}}, true},
		"another disk":   {corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{VolumeHandle: "vol-0123456789abcdef0", FSType: "ext4"}}, false},
		"a plain export": {corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "10.0.0.1", Path: "/logs"}}, false},
	} {
		ids := volumeid.IDsInPaths(&corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: c.source}})
		if sets.New(ids...).HasAny(words...) != c.want || len(ids) > 0 != c.want {
			t.Errorf("%s has the IDs %q", name, ids)
		}
	}
}

func TestAVolumeMatchesItsShortID(t *testing.T) {
	for _, c := range []struct {
		driver, handle, name string
		want                 bool
	}{
		{"disk.csi.azure.com", "/subscriptions/s/disks/Data", "DATA", true},
		{"pd.csi.storage.gke.io", "projects/p/zones/a/disks/d", "d", true},
		{"pd.csi.storage.gke.io", "projects/p/zones/a/disks/d", "projects/p/zones/b/disks/d", false},
		{"ebs.csi.aws.com", "vol-1", "aws://zone/vol-1", true},
		{"efs.csi.aws.com", "fs-1::fsap-2", "fsap-2", true},
		{"efs.csi.aws.com", "fs-1::fsap-2", "fs-1", false},
		{"other", "pool/vol-1", "vol-1", true},
		{"other", "pool/vol-1", "1", false},
		{"other", "pool/vol-1", "VOL-1", false},
		{"other", "pool/", "", false},
	} {
		if got := (volumeid.ID{Driver: c.driver, Handle: c.handle}).MatchesName(c.name); got != c.want {
			t.Errorf("%s of %s matches %q: got %t", c.handle, c.driver, c.name, got)
		}
	}
}
