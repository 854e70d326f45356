package inventory

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const ebsDriver = "ebs.csi.aws.com"

var ledgerClaim = types.NamespacedName{Namespace: "billing", Name: "ledger"}

// leaked is a disk that is Unmatched, until an edit or a cluster says otherwise.
func leaked(id string, edits ...func(*disk)) *disk {
	d := &disk{backend: &ebs, id: id, bytes: gibibyte, created: now.Add(-48 * time.Hour), attached: new(false), origin: origin{madeForClaim: true, pvName: "pvc-" + id}}
	for _, edit := range edits {
		edit(d)
	}
	return d
}

func attached(d *disk) { d.attached = new(true) }

func byHand(d *disk) { d.origin = origin{} }

func boot(d *disk) { d.purpose = bootDisk }

func tagged(cluster string) func(*disk) { return func(d *disk) { d.clusters = []string{cluster} } }

func made(ago time.Duration) func(*disk) { return func(d *disk) { d.created = now.Add(-ago) } }

func listed(disks ...*disk) *Listing {
	return &Listing{disks: disks, backends: []*backend{disks[0].backend}}
}

func ebsPV(phase corev1.PersistentVolumePhase, id string) *corev1.PersistentVolume {
	return newPV(phase, csi(ebsDriver, id))
}

func withPods(c *Cluster, claims ...types.NamespacedName) *Cluster {
	c.Server, c.UsedClaims = "https://prod.example.com", sets.New(claims...)
	return c
}

func withIntent(c *Cluster, handle, name string) *Cluster {
	c.Intents = append(c.Intents, &Reference{Name: name, VolumeName: name, ID: volumeid.ID{Driver: ebsDriver, Handle: handle}, MayNotExist: handle == ""})
	return c
}

func TestTheFirstVerdictThatFitsIsGiven(t *testing.T) {
	const id = "vol-1"
	with := func(phase corev1.PersistentVolumePhase) *Cluster { return saved(ebsPV(phase, id)) }
	unclaimed := ebsPV(corev1.VolumeAvailable, id)
	unclaimed.Spec.ClaimRef = nil
	sameName := ebsPV(corev1.VolumeBound, "vol-2")
	sameName.Name = "pvc-" + id
	intents := func(edit func(*Reference), handles ...string) *Cluster {
		c := saved()
		for i, handle := range handles {
			edit(withIntent(c, handle, handle).Intents[i])
		}
		return c
	}
	audited := func(ref *Reference) { ref.Untracked = true }
	awaited := func(ago time.Duration) func(*Reference) {
		return func(ref *Reference) { ref.Awaited, ref.Created = true, now.Add(-ago) }
	}
	type clusters = []*Cluster
	for what, c := range map[string]struct {
		disks    []*disk
		clusters clusters
		want     Verdict
	}{
		"a pod uses it, though it is detached": {[]*disk{leaked(id)}, clusters{withPods(with(corev1.VolumeBound), ledgerClaim)}, InUse},
		"saved, and attached":                  {[]*disk{leaked(id, attached)}, clusters{with(corev1.VolumeBound)}, InUse},
		"saved, and attachment is unknown":     {[]*disk{leaked(id, func(d *disk) { d.attached = nil })}, clusters{with(corev1.VolumeBound)}, InUse},
		"moved to another given cluster":       {[]*disk{leaked(id)}, clusters{with(corev1.VolumeReleased), withPods(with(corev1.VolumeBound), ledgerClaim), withPods(with(corev1.VolumeBound))}, InUse},
		"about to be Bound":                    {[]*disk{leaked(id)}, clusters{withPods(with(corev1.VolumeAvailable))}, InUse},
		"a manifest with no status":            {[]*disk{leaked(id)}, clusters{with("")}, InUse},
		"no pod uses it":                       {[]*disk{leaked(id)}, clusters{withPods(with(corev1.VolumeBound))}, Idle},
		"saved, and detached":                  {[]*disk{leaked(id, byHand)}, clusters{with(corev1.VolumeBound), with(corev1.VolumeReleased)}, Idle},
		"made by hand":                         {[]*disk{leaked(id, byHand, attached)}, nil, NotKubernetes},
		"a boot disk with a claim's tags":      {[]*disk{leaked(id, boot)}, nil, NotKubernetes},
		"attached":                             {[]*disk{leaked(id, attached, made(0))}, nil, OtherCluster},
		"attached in one of two listings":      {[]*disk{leaked(id), leaked(id, attached), leaked(id)}, nil, OtherCluster},
		"Released here and attached elsewhere": {[]*disk{leaked(id, attached)}, clusters{with(corev1.VolumeReleased)}, OtherCluster},
		"its cluster runs":                     {[]*disk{leaked(id, tagged("b")), leaked("vol-2", tagged("b"), attached)}, nil, OtherCluster},
		"Released":                             {[]*disk{leaked(id, byHand)}, clusters{withIntent(with(corev1.VolumeReleased), id, "intent")}, Released},
		"Failed":                               {[]*disk{leaked(id, made(0))}, clusters{with(corev1.VolumeFailed)}, Released},
		"Available":                            {[]*disk{leaked(id)}, clusters{saved(unclaimed)}, Released},
		"an intent has its handle":             {[]*disk{leaked(id, byHand)}, clusters{withIntent(saved(), id, "intent")}, Recorded},
		"an intent has only its name":          {[]*disk{leaked(id)}, clusters{withIntent(saved(), "", "pvc-"+id)}, Recorded},
		"the audit found it":                   {[]*disk{leaked(id)}, clusters{intents(audited, id)}, Recorded},
		"the audit found one made by hand":     {[]*disk{leaked(id, byHand)}, clusters{intents(audited, id)}, NotKubernetes},
		"the audit found a running cluster's":  {[]*disk{leaked(id, tagged("b")), leaked("vol-2", tagged("b"), attached)}, clusters{intents(audited, id, "vol-2")}, OtherCluster},
		"the listing shows a Bound PV":         {[]*disk{leaked(id, func(d *disk) { d.bound = true })}, nil, OtherCluster},
		"its claim has waited for a day":       {[]*disk{leaked(id)}, clusters{intents(awaited(24*time.Hour), id)}, Recorded},
		"its claim has waited for a minute":    {[]*disk{leaked(id, made(time.Minute))}, clusters{intents(awaited(time.Minute), id)}, TooNew},
		"being created, at no known time":      {[]*disk{leaked(id, func(d *disk) { d.created, d.creating = time.Time{}, true })}, nil, TooNew},
		"made within the hour":                 {[]*disk{leaked(id, made(59*time.Minute))}, nil, TooNew},
		"made after the oldest list":           {[]*disk{leaked(id)}, clusters{saved(), {ReadAt: now.Add(-72 * time.Hour)}}, TooNew},
		"made just before":                     {[]*disk{leaked(id, made(61*time.Minute))}, clusters{saved()}, Unmatched},
		"a PV has its name and another handle": {[]*disk{leaked(id)}, clusters{saved(sameName)}, Unmatched},
		"another cluster runs":                 {[]*disk{leaked(id, tagged("a")), leaked("vol-2", tagged("b"), attached)}, nil, Unmatched},
		"its cluster is the given one": {
			[]*disk{leaked(id, tagged("a")), leaked("vol-2", tagged("a"), attached), leaked("vol-3", tagged("a"), attached, byHand)},
			clusters{saved(ebsPV(corev1.VolumeBound, "vol-2"))}, Unmatched,
		},
	} {
		if got := verdicts(reportOn(c.clusters, listed(c.disks...)).Volumes)[id]; got != c.want {
			t.Errorf("%s: got %s, want %s", what, got, c.want)
		}
	}
}

func TestAWildcardMakesNoOtherDiskWaste(t *testing.T) {
	onGCE := func(d *disk) { d.backend = &gce }
	pv := newPV(corev1.VolumeReleased, csi("pd.csi.storage.gke.io", "projects/UNSPECIFIED/zones/UNSPECIFIED/disks/data"))
	r := reportOn([]*Cluster{saved(pv)}, listed(leaked(gceZone+"data", onGCE), leaked(gceRegion+"data", onGCE, byHand)))
	if diff := cmp.Diff(map[string]Verdict{gceZone + "data": Released, gceRegion + "data": NotKubernetes}, verdicts(r.Volumes)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsUnmatchedIsNamedByNothingInAnyOrder(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	ids := rapid.SampledFrom([]string{"vol-1", "vol-2", "vol-3", "vol-4"})
	edits := rapid.SampledFrom([]func(*disk){attached, byHand, boot, tagged("a"), tagged("b"), made(time.Minute)})
	phases := rapid.SampledFrom([]corev1.PersistentVolumePhase{corev1.VolumeBound, corev1.VolumeReleased, corev1.VolumeFailed, corev1.VolumePending})
	rapid.Check(t, func(t *rapid.T) {
		var disks []*disk
		for _, id := range rapid.SliceOfNDistinct(ids, 1, 4, rapid.ID).Draw(t, "disks") {
			disks = append(disks, leaked(id, rapid.SliceOfN(edits, 0, 2).Draw(t, "edits")...))
		}
		var clusters []*Cluster
		named, bound := sets.New[string](), sets.New[string]()
		for _, id := range rapid.SliceOfN(ids, 0, 5).Draw(t, "references") {
			phase := phases.Draw(t, "phase")
			c := []*Cluster{saved(ebsPV(phase, id)), withPods(saved(ebsPV(phase, id))), withIntent(saved(), id, "intent")}[rapid.IntRange(0, 2).Draw(t, "kind")]
			if clusters, _ = append(clusters, c), named.Insert(id); phase == corev1.VolumeBound && len(c.PVs) > 0 {
				bound.Insert(id)
			}
		}

		got := verdicts(reportOn(clusters, listed(disks...)).Volumes)
		for _, d := range disks {
			if got[d.id] == Unmatched && (named.Has(d.id) || d.isAttached() || !d.madeForClaim || d.purpose != "" || now.Sub(d.created) < time.Hour) ||
				bound.Has(d.id) && got[d.id] != InUse && got[d.id] != Idle {
				t.Fatalf("%+v is %s", d, got[d.id])
			}
		}
		shuffled := reportOn(rapid.Permutation(clusters).Draw(t, "clusters"), listed(rapid.Permutation(disks).Draw(t, "order")...))
		if diff := cmp.Diff(got, verdicts(shuffled.Volumes)); diff != "" || len(shuffled.Volumes) != len(disks) {
			t.Fatalf("the order matters, or a disk is lost: %s", diff)
		}
	})
}

func TestWithNoListingTheClusterAloneIsReported(t *testing.T) {
	inTree := newPV(corev1.VolumeReleased, corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://us-east-1a/vol-1"}})
	released := ebsPV(corev1.VolumeReleased, "vol-2")
	released.Spec.StorageClassName = "fast"
	released.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Values: []string{"us-gov-west-1b"}}},
	}}}}
	c := withPods(saved(
		inTree, ebsPV(corev1.VolumeBound, "vol-1"), released, newPV(corev1.VolumeReleased, corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{}}),
		newPV(corev1.VolumeBound, csi("disk.csi.azure.com", azureDisks+"a")), newPV(corev1.VolumeBound, csi("array.example.com", "7")),
		newPV(corev1.VolumeBound, csi("rbd.csi.ceph.com", "image", "pool", "a; reboot")),
	), ledgerClaim)
	c.Classes = map[string]Class{"fast": {ebsDriver, map[string]string{"Type": "io2"}}, "unused": {Driver: "csi.hetzner.cloud"}}
	withIntent(withIntent(c, "", "lost"), "", "awaited").Intents[1].Awaited = true

	r := reportOn([]*Cluster{c})
	want := map[string]Verdict{"vol-1": InUse, "vol-2": Released, "pv": Released, azureDisks + "a": InUse, "7": InUse, "image": InUse, "lost": Recorded}
	if diff := cmp.Diff(want, verdicts(r.Volumes)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(Total{Disks: 3, Bytes: 20 << 30, MonthlyCost: map[string]float64{"USD": 1.25}, Unpriced: 2}, r.Waste); diff != "" {
		t.Error(diff)
	}
	commands := []string{"aws ec2 describe-volumes --region us-gov-west-1 --output json", "az disk list --resource-group disks --output json", hetzner.command, rbd.command}
	if diff := cmp.Diff(commands, r.Commands); diff != "" {
		t.Error(diff)
	}
	wantSaid(t, r, "AWS EBS, Azure Disk, Ceph RBD, Hetzner that the cluster does not name: no listing was given", "array.example.com")
}

func wantSaid(t *testing.T, r *Report, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(strings.Join(r.NotChecked, "\n"), fragment) {
			t.Errorf("nothing says %q: %q", fragment, r.NotChecked)
		}
	}
}

func TestAPVWhoseDiskIsInNoListingIsShownAndNotCounted(t *testing.T) {
	r := reportOn([]*Cluster{saved(ebsPV(corev1.VolumeReleased, "vol-9"))}, listing(t, `{"Volumes": []}`))
	if diff := cmp.Diff(map[string]Verdict{"vol-9": Released}, verdicts(r.Missing)); diff != "" || len(r.Totals) > 0 {
		t.Errorf("totals are %v: %s", r.Totals, diff)
	}
	wantSaid(t, r, "no listing has: 1")
}

func TestAnIntentFindsAnImageWithAPrefixOfItsOwn(t *testing.T) {
	intent := &Reference{ID: volumeid.ID{Driver: "rbd.csi.ceph.com", Handle: "0001-0004-ceph-0000000000000002-" + uuid(9)}}
	intent.SetAttributes(map[string]string{"imageName": "by-hand"})
	if got := verdicts(reportOn([]*Cluster{{Intents: []*Reference{intent}}}, listing(t, sample(t, "rbd"))).Volumes)["by-hand"]; got != Recorded {
		t.Errorf("got %s", got)
	}
}

func TestSharesOfOneNameAreToldApartByTheirAccounts(t *testing.T) {
	share := func(phase corev1.PersistentVolumePhase, handle string) *corev1.PersistentVolume {
		return newPV(phase, csi("file.csi.azure.com", handle))
	}
	r := reportOn([]*Cluster{saved(share(corev1.VolumeReleased, "g#one#data"), share(corev1.VolumeReleased, "g#two#data"), share(corev1.VolumeBound, "g#ONE#data#static"))})
	if diff := cmp.Diff(map[string]Verdict{"g#ONE#data#static": InUse, "g#two#data": Released}, verdicts(r.Volumes)); diff != "" {
		t.Error(diff)
	}
}

func TestTheReportSaysWhatCouldMakeItWrong(t *testing.T) {
	wantSaid(t, reportOn(nil, listing(t, sample(t, "rbd")), listing(t, sample(t, "cinder"))),
		"Any cluster.", "Whether disks of Ceph RBD are attached", "The age of disks of Ceph RBD, Cinder")
	wantSaid(t, reportOn([]*Cluster{saved()}, listed(leaked("vol-1", tagged("staging")), leaked("vol-2", attached))),
		"Any other cluster.", "no checked cluster names any", "staging", "may own Unmatched ones", "which prod cannot show", "Whether prod is older")
	wantSaid(t, reportOn(nil, listing(t, "[]")), "Why disks has no disks")
	single := `{"metadata": {"name": "pv"}, "spec": {"nfs": {"path": "/data"}}, "status": {"phase": "Released"}}`
	wantSaid(t, reportOn([]*Cluster{cluster(t, single)}), "single objects", "by its path")
	narrowed := reportOn(nil, listing(t, sample(t, "digitalocean")))
	narrowed.Narrow(Filter{Namespace: "shop"})
	wantSaid(t, narrowed, "namespace is unknown")
}

func TestNarrowingChangesNoVerdict(t *testing.T) {
	shop := func(d *disk) { d.claim.Namespace = "shop" }
	for filter, want := range map[*Filter]map[string]Verdict{
		{Namespace: "shop"}:                    {"vol-1": OtherCluster},
		{Verdicts: []Verdict{Released, Idle}}:  {"vol-3": Released},
		{Driver: "ebs.csi.eks.amazonaws.com"}:  {"vol-1": OtherCluster, "vol-2": OtherCluster},
		{Driver: "array.example.com"}:          {},
		{Namespace: "billing", Driver: "none"}: {},
	} {
		r := reportOn([]*Cluster{saved(ebsPV(corev1.VolumeReleased, "vol-3"))}, listed(leaked("vol-1", shop, tagged("b")), leaked("vol-2", tagged("b"), attached), leaked("vol-3", shop)))
		r.Narrow(*filter)
		counted := 0
		for _, total := range r.Totals {
			counted += total.Disks
		}
		if diff := cmp.Diff(want, verdicts(r.Volumes)); diff != "" || counted != len(want) {
			t.Errorf("%+v counts %d: %s", filter, counted, diff)
		}
	}
}

func TestSizesAndTextAreBounded(t *testing.T) {
	huge := func(d *disk) { d.bytes, d.claim.Name = math.MaxInt64, strings.Repeat("\x1b[2J", 1000) }
	r := reportOn(nil, listed(leaked("vol-1", huge), leaked("vol-2", huge)))
	if claim := r.Volumes[0].Claim; r.Waste.Bytes != math.MaxInt64 || len(claim) > maxText || strings.Contains(claim, "\x1b") {
		t.Errorf("got %d bytes, and the claim %q", r.Waste.Bytes, claim)
	}
}

func TestPricesReplaceTheBuiltInOnes(t *testing.T) {
	table := `{"prices": [{"driver": "rook-ceph.rbd.csi.ceph.com", "perGiB": 0.02, "currency": "CHF"}, {"driver": "ebs.csi.aws.com", "type": "IO2", "perGiB": 1, "currency": "USD"}]}` + "\n"
	forms := savedForms(t, table)
	delete(forms, "in an array")
	for form, content := range forms {
		prices, err := ReadPrices("ours.yaml", strings.NewReader(content))
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		r := New(Input{Now: now, Prices: prices, Listings: []*Listing{listing(t, sample(t, "rbd")), listing(t, sample(t, "ebs"))}})
		if got := fmt.Sprint(r.Waste, r.Prices); got != "{3 32212254720 map[CHF:0.4] 1}ours.yaml" {
			t.Errorf("%s: got %s", form, got)
		}
	}

	row := "prices:\n- {driver: a, perGiB: 1, currency: USD}\n"
	for content, cause := range map[string]string{
		"":                                          "no list",
		"gp3,0.08\n":                                "looks like this",
		row + row[len("prices:\n"):]:                "price 2 has the driver and type of an earlier one",
		row + row:                                   "prices",
		strings.Replace(row, "1", "-1", 1):          "out of range",
		strings.Replace(row, "1", "0,08", 1):        "unknown field",
		strings.Replace(row, "1", `"$1"`, 1):        "perGiB",
		strings.Replace(row, "USD", "$", 1):         "currency",
		strings.Replace(row, "perGiB", "perGB", 1):  "perGB",
		strings.Replace(row, "perGiB: 1, ", "", 1):  "perGiB or perDisk",
		strings.Replace(row, "driver: a, ", "", 1):  "no driver",
		string(slices.Repeat([]byte("#\n"), 1<<20)): "1 MiB",
	} {
		_, err := ReadPrices("ours.yaml", strings.NewReader(content))
		wantError(t, fmt.Sprintf("%.80q", content), err, "ours.yaml: ", cause)
	}
}
