package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var now = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func uuid(n int) string { return fmt.Sprintf("%08x-7f3a-4c1e-9b52-0a859d0d78a0", n) }

const (
	gceZone    = "projects/acme/zones/us-central1-a/disks/"
	gceRegion  = "projects/acme/regions/us-central1/disks/"
	azureDisks = "/subscriptions/1111/resourceGroups/DISKS/providers/Microsoft.Compute/disks/"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func listing(t *testing.T, content string) *Listing {
	t.Helper()
	read, err := ReadListing("disks", strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func reportOn(clusters []*Cluster, listings ...*Listing) *Report {
	return New(Input{Now: now, MinAge: time.Hour, Clusters: clusters, Listings: listings, Prices: ListPrices()})
}

func verdicts(volumes []*Volume) map[string]Verdict {
	byID := map[string]Verdict{}
	for _, v := range volumes {
		byID[v.ID] = v.Verdict
	}
	return byID
}

func newPV(phase corev1.PersistentVolumePhase, source corev1.PersistentVolumeSource) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pv"},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: source, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")},
			ClaimRef: &corev1.ObjectReference{Namespace: "billing", Name: "ledger", UID: "uid"},
		},
		Status: corev1.PersistentVolumeStatus{Phase: phase},
	}
}

func csi(driver, handle string, attributes ...string) corev1.PersistentVolumeSource {
	source := &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle, VolumeAttributes: map[string]string{}}
	for i := 0; i < len(attributes); i += 2 {
		source.VolumeAttributes[attributes[i]] = attributes[i+1]
	}
	return corev1.PersistentVolumeSource{CSI: source}
}

func saved(pvs ...*corev1.PersistentVolume) *Cluster {
	c := &Cluster{Name: "prod", ReadAt: now}
	for _, pv := range pvs {
		c.PVs = append(c.PVs, FromPV(pv))
	}
	return c
}

// Each disk of the samples has 10 GiB. Here is its verdict with no cluster, its claim and its price.
var samples = map[string]map[string]string{
	"ebs": {"vol-0a": "Unmatched shop/data 0.8 USD", "vol-0b": "OtherCluster / 0.8 USD", "vol-0c": "NotKubernetes / 0.8 USD", "vol-0d": "NotKubernetes / 0.8 USD"},
	"gce": {
		gceZone + "gke-prod-pvc-" + uuid(1): "Unmatched shop/data 1 USD", gceRegion + "pvc-" + uuid(2): "OtherCluster / 2 USD",
		gceZone + "backup-of-pvc-" + uuid(1): "NotKubernetes / 1 USD", gceZone + "gke-node": "NotKubernetes / 1 USD",
	},
	"azure": {
		azureDisks + "leaked": "Unmatched shop/data 2.4 USD", azureDisks + "of-a-stopped-vm": "OtherCluster / 1.2 USD",
		azureDisks + "by-hand": "NotKubernetes / 1.54 USD", azureDisks + "pvc-" + uuid(4): "NotKubernetes /",
	},
	"hetzner":      {"104857601": "Unmatched shop/data 0.572 EUR", "104857602": "OtherCluster / 0.572 EUR", "104857603": "NotKubernetes / 0.572 EUR"},
	"cinder":       {uuid(1): "Unmatched shop/data", uuid(2): "OtherCluster /", uuid(3): "NotKubernetes /", uuid(4): "NotKubernetes /", uuid(5): "OtherCluster /"},
	"digitalocean": {uuid(1): "Unmatched / 1 USD", uuid(2): "OtherCluster / 1 USD", uuid(3): "NotKubernetes / 1 USD"},
	"rbd": {
		"csi-vol-" + uuid(1): "Unmatched /", "csi-vol-" + uuid(2): "OtherCluster /", "csi-vol-" + uuid(1) + "-temp": "NotKubernetes /",
		"csi-snap-" + uuid(4): "NotKubernetes /", "kubernetes-dynamic-pvc-" + uuid(5): "Unmatched /", "by-hand": "NotKubernetes /",
	},
	"longhorn": {"leaked": "Unmatched shop/data", "pvc-" + uuid(2): "OtherCluster /", "by-hand": "NotKubernetes /", "standby": "NotKubernetes /data"},
}

func wantSample(t *testing.T, name string, listings ...*Listing) {
	t.Helper()
	got, r := map[string]string{}, reportOn(nil, listings...)
	for _, v := range r.Volumes {
		if got[v.ID] = fmt.Sprintf("%s %s/%s", v.Verdict, v.Namespace, v.Claim); v.Price != nil {
			got[v.ID] += fmt.Sprint(" ", v.MonthlyCost, " ", v.Currency)
		}
		if v.Bytes != 10<<30 {
			t.Errorf("%s has %d bytes", v.ID, v.Bytes)
		}
	}
	if diff := cmp.Diff(samples[name], got); diff != "" || len(r.Volumes) != len(got) {
		t.Errorf("%s has %d volumes (-want +got):\n%s", name, len(r.Volumes), diff)
	}
}

func TestEachBackendIsReadAndADiskGivenTwiceCountsOnce(t *testing.T) {
	if len(samples) != len(backends) {
		t.Errorf("%d backends have %d samples", len(backends), len(samples))
	}
	for name := range samples {
		content := sample(t, name)
		wantSample(t, name, listing(t, content))
		wantSample(t, name, listing(t, content+content), listing(t, strings.ReplaceAll(content, "/DISKS/", "/disks/")))
	}
}

func TestWhichDiskAPVNames(t *testing.T) {
	type source = corev1.PersistentVolumeSource
	leakedGCE, regional, cephHandle := "gke-prod-pvc-"+uuid(1), "pvc-"+uuid(2), "0001-0009-rook-ceph-0000000000000002-"
	pd := func(name string) source {
		return source{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: name}}
	}
	for _, c := range []struct {
		sample string
		source source
		zone   string
		// want is empty if the PV's disk is none of the sample's.
		want string
	}{
		{"ebs", csi("ebs.csi.aws.com", "vol-0a"), "", "vol-0a"},
		{"ebs", csi("ebs.csi.eks.amazonaws.com", "vol-0a"), "", "vol-0a"},
		{"ebs", csi("renamed.example.com", "vol-0a"), "", "vol-0a"},
		{"ebs", source{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://us-east-1a/vol-0a"}}, "", "vol-0a"},
		{"ebs", source{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws:///vol-0c"}}, "", "vol-0c"},
		{"ebs", csi("ebs.csi.aws.com", "vol-0e"), "", ""},
		{"gce", csi("pd.csi.storage.gke.io", gceZone+leakedGCE), "", gceZone + leakedGCE},
		{"gce", csi("pd.csi.storage.gke.io", "projects/UNSPECIFIED/zones/UNSPECIFIED/disks/"+leakedGCE), "", gceZone + leakedGCE},
		{"gce", csi("pd.csi.storage.gke.io", "projects/123456/zones/multi-zone/disks/"+leakedGCE), "", gceZone + leakedGCE},
		{"gce", csi("pd.csi.storage.gke.io", "projects/acme/regions/UNSPECIFIED/disks/"+regional), "", gceRegion + regional},
		{"gce", csi("pd.csi.storage.gke.io", "projects/other/zones/us-central1-a/disks/"+leakedGCE), "", ""},
		{"gce", csi("pd.csi.storage.gke.io", "projects/acme/zones/us-central1-b/disks/"+leakedGCE), "", ""},
		{"gce", pd(leakedGCE), "", gceZone + leakedGCE},
		{"gce", pd(leakedGCE), "us-central1-a", gceZone + leakedGCE},
		{"gce", pd(leakedGCE), "us-central1-b", ""},
		{"gce", pd(regional), "us-central1-a__us-central1-b", gceRegion + regional},
		{"gce", pd(regional), "us-central1-b", gceRegion + regional},
		{"azure", csi("disk.csi.azure.com", strings.ToLower(azureDisks)+"leaked"), "", azureDisks + "leaked"},
		{"azure", source{AzureDisk: &corev1.AzureDiskVolumeSource{DataDiskURI: azureDisks + "LEAKED", Kind: new(corev1.AzureManagedDisk)}}, "", azureDisks + "leaked"},
		{"hetzner", csi("csi.hetzner.cloud", "104857601"), "", "104857601"},
		{"hetzner", csi("array.example.com", "104857601"), "", ""},
		{"cinder", csi("cinder.csi.openstack.org", uuid(1)), "", uuid(1)},
		{"cinder", source{Cinder: &corev1.CinderPersistentVolumeSource{VolumeID: uuid(1)}}, "", uuid(1)},
		{"digitalocean", csi("dobs.csi.digitalocean.com", uuid(1)), "", uuid(1)},
		{"digitalocean", csi("com.digitalocean.csi.dobs", uuid(3)), "", uuid(3)},
		{"rbd", csi("rook-ceph.rbd.csi.ceph.com", cephHandle+uuid(1)), "", "csi-vol-" + uuid(1)},
		{"rbd", csi("ceph.example.com", cephHandle+uuid(1)), "", "csi-vol-" + uuid(1)},
		{"rbd", csi("rbd.csi.ceph.com", cephHandle+uuid(9), "imageName", "by-hand"), "", "by-hand"},
		{"rbd", csi("rbd.csi.ceph.com", cephHandle+uuid(4), "volumeNamePrefix", "csi-snap-"), "", "csi-snap-" + uuid(4)},
		{"rbd", csi("rbd.csi.ceph.com", "csi-vol-"+uuid(1), "staticVolume", "true"), "", "csi-vol-" + uuid(1)},
		{"rbd", csi("rbd.csi.ceph.com", "mig_mons-b7f6_image-"+uuid(5)+"_706f6f6c"), "", "kubernetes-dynamic-pvc-" + uuid(5)},
		{"rbd", source{RBD: &corev1.RBDPersistentVolumeSource{RBDImage: "kubernetes-dynamic-pvc-" + uuid(5)}}, "", "kubernetes-dynamic-pvc-" + uuid(5)},
		{"longhorn", csi("driver.longhorn.io", "leaked"), "", "leaked"},
	} {
		pv := newPV(corev1.VolumeBound, c.source)
		if c.zone != "" {
			pv.Labels = map[string]string{corev1.LabelTopologyZone: c.zone}
		}
		var got string
		r := reportOn([]*Cluster{saved(pv)}, listing(t, sample(t, c.sample)))
		for _, v := range r.Volumes {
			if _, listed := samples[c.sample][v.ID]; listed && v.Cluster != "" && v.Driver != "array.example.com" {
				got += v.ID
			}
		}
		if got != c.want || c.want != "" && len(r.Volumes)+len(r.Missing) != len(samples[c.sample]) {
			t.Errorf("%v in zone %q names %q, want %q; missing: %v", FromPV(pv).ID, c.zone, got, c.want, verdicts(r.Missing))
		}
	}
}

// The files are other projects' recordings and examples, so they are not in this repository.
func TestPublishedListings(t *testing.T) {
	dir := os.Getenv("DISK_LISTINGS")
	if dir == "" {
		t.Skip("set DISK_LISTINGS to a folder of published listings to run this test")
	}
	for name, want := range map[string]string{
		"azure-aks-lrs-zrs":        "1 Idle 10Gi 0 attached, 1 InUse 10Gi 1 attached",
		"aws-konvoy-csi-name-only": "1 OtherCluster 50Gi 1 attached",
		"aws-custodian-recorded":   "6 NotKubernetes 256Gi 5 attached",
		"aws-cli-doc-example":      "2 NotKubernetes 108Gi 1 attached",
		"gce-gke-node-boot":        "4 NotKubernetes 400Gi 4 attached",
		"gce-custodian-recorded":   "2 NotKubernetes 42Gi 0 attached",
		"hetzner-sdk-fixture":      "2 NotKubernetes 84Gi 2 attached",
		"digitalocean-api-example": "2 NotKubernetes 20Gi 0 attached",
		"rbd-rook-csi-image":       "1 Unmatched 1Gi 0 attached",
	} {
		disks, err := os.ReadFile(filepath.Join(dir, name+".json"))
		if err != nil {
			t.Fatal(err)
		}
		var clusters []*Cluster
		if pvs, err := os.ReadFile(filepath.Join(dir, name+".pvs.yaml")); err == nil {
			clusters = append(clusters, cluster(t, string(pvs)))
		}
		var got []string
		r := reportOn(clusters, listing(t, string(disks)))
		for _, total := range r.Totals {
			attached := 0
			for _, v := range r.Volumes {
				if v.Verdict == total.Verdict && v.Attached != nil && *v.Attached {
					attached++
				}
			}
			got = append(got, fmt.Sprintf("%d %s %s %d attached", total.Disks, total.Verdict, resource.NewQuantity(total.Bytes, resource.BinarySI), attached))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
