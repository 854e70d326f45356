package plugin_test

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

type pastDeletions struct {
	Items []struct {
		Record, Namespace, Claim, VolumeHandle, OrderedBy string
		Bytes                                             int64
	}
}

// deletedAgo records that the volume of the claim "data" was deleted some time ago.
func (o *operator) deletedAgo(name string, ago time.Duration, edit func(*ledgerv1.DeletionSpec)) {
	o.t.Helper()
	record := &ledgerv1.VolumeDeletion{ObjectMeta: metav1.ObjectMeta{Name: o.Name(name)}, Spec: ledgerv1.DeletionSpec{
		Driver: o.DriverName, VolumeHandle: o.Name("vol-" + name), Claim: &ledgerv1.ClaimReference{Namespace: o.Namespace, Name: "data"},
		Size: resource.MustParse("1Gi"), DeletedAt: metav1.NewTime(time.Now().Add(-ago)), Reason: ledgerv1.DeletionReleased,
	}}
	edit(&record.Spec)
	o.Create(record)
}

// wantHistory checks which of the world's records are shown, and their order.
func (o *operator) wantHistory(want string, args ...string) {
	o.t.Helper()
	var got []string
	for _, item := range decode[pastDeletions](o.run(append([]string{"history", "-o=json"}, args...)...).want(0)).Items {
		if name, ours := strings.CutPrefix(item.Record, o.Name("")); ours {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, strings.Fields(want)) {
		o.t.Errorf("history %q shows %q, want %q", args, got, want)
	}
}

func TestHistorySaysWhatBecameOfAClaimOrADisk(t *testing.T) {
	o := start(t)
	viewer := o.asHolderOf("volume-ledger-viewer", ledgerv1.DeletionPlural)
	claim, pv, in := o.inUse("data")
	o.Delete(claim)
	o.WaitGone(in)
	kept := o.retained("archive")
	o.run("delete", kept.Name, "--yes").want(0)

	wantRow := func(r reply, cells ...string) {
		t.Helper()
		row := `^DELETED .*\n\d{4}-\S+Z \(\w+ ago\) +` + strings.Join(cells, " +") + "\n$"
		if !regexp.MustCompile(row).MatchString(r.want(0).stdout) {
			t.Errorf("%q did not print one row like %q", r.args, row)
		}
	}
	const released = "its claim was deleted, and the reclaim policy was Delete"
	wantRow(o.run("history", o.Namespace+"/data", viewer), o.Namespace+"/data", "1Gi", "Released", "-", released, pv.Spec.CSI.VolumeHandle)
	wantRow(o.run("history", "pv/"+pv.Name, "-o=wide", viewer), o.Namespace+"/data", "1Gi", "Released", "-", released, o.class.Name, o.DriverName, pv.Name, pv.Spec.CSI.VolumeHandle)
	wantRow(o.run("history", kept.Spec.VolumeHandle, "--driver", o.DriverName, viewer), o.Namespace+"/archive", "1Gi", "Ordered", "admin", "an operator ordered it", kept.Spec.VolumeHandle)
}

func TestHistoryFindsAVolumeByAnyOfItsNames(t *testing.T) {
	o := withoutSidecar(t)
	const day = 24 * time.Hour
	other, disk := o.Name("other"), o.Name("disk")
	o.deletedAgo("recent", time.Minute, func(s *ledgerv1.DeletionSpec) { s.PersistentVolumeName, s.IntentName = "the-pv", "the-intent" })
	o.deletedAgo("old", 9*day, func(s *ledgerv1.DeletionSpec) { s.VolumeHandle = "pool/a b" })
	o.deletedAgo("elsewhere", 3*day, func(s *ledgerv1.DeletionSpec) { s.Claim.Namespace = other })
	o.deletedAgo("cloud", time.Hour, func(s *ledgerv1.DeletionSpec) {
		s.Driver, s.VolumeHandle, s.Claim = "pd.csi.storage.gke.io", "projects/p/zones/a/disks/"+disk, nil
	})

	o.wantHistory("old elsewhere cloud recent")
	for target, want := range map[string]string{
		o.Namespace + "/data": "old recent", "pvc/data": "old elsewhere recent", "data": "old elsewhere recent",
		"pv/the-pv": "recent", "the-pv": "recent", "the-intent": "recent", "pool/a b": "old",
		disk: "cloud", "projects/42/zones/a/disks/" + disk: "cloud", "projects/p/zones/b/disks/" + disk: "",
		"pv/data": "", "pv/": "", "/data": "",
	} {
		o.wantHistory(want, target)
	}
	o.wantHistory("elsewhere", "pvc/data", "-n", other)
	o.wantHistory("old recent", "-n", o.Namespace)
	o.wantHistory("old elsewhere recent", "--driver", o.DriverName)
	o.wantHistory("elsewhere cloud recent", "--since=7d")
	o.wantHistory("cloud recent", "--since", time.Now().Add(-day).UTC().Format(time.DateOnly))
	o.wantHistory("recent", "--since", time.Now().Add(-30*time.Minute).Format(time.RFC3339))
	o.run("__complete", "history", other).want(0, other+"/data")

	none := o.run("history", other+"/data", "--since=1d").want(0, `"`+other+`/data"`, "since 2", "30 days", "10,000", "explain pvc/data -n "+other)
	if none.stdout != "" {
		t.Errorf("with no match, the standard output has %q", none.stdout)
	}
}

func TestHistoryKeepsHostileTextAsText(t *testing.T) {
	o := withoutSidecar(t)
	cells := [][2]string{
		{"=1+1", "'=1+1"}, {"+1", "'+1"}, {"-1", "'-1"}, {"@SUM(A1)", "'@SUM(A1)"}, {"\t=1", "' =1"}, {"\r=1", "' =1"},
		{"a;=1", "a;'=1"}, {`a,"b"`, `a,"b"`}, {"a\x1b[2J\x7f\u0085\u009b\u202e\u2066\u2028\U000e0041\nb", "a [2J        b"},
	}
	for i, cell := range cells {
		o.deletedAgo(fmt.Sprint(i), time.Duration(len(cells)-i)*time.Hour, func(s *ledgerv1.DeletionSpec) { s.VolumeHandle, s.OrderedBy = cell[0], cell[0] })
	}
	printed := map[string]string{}
	for _, format := range []string{"wide", "csv", "json", "yaml"} {
		printed[format] = o.ofDriver("history", "-o", format).want(0).
			without("\x1b", "\r", "\t", "\x7f", "\u0085", "\u009b", "\u202e", "\u2066", "\u2028", "\U000e0041").stdout
	}

	rows, err := csv.NewReader(strings.NewReader(printed["csv"])).ReadAll()
	if err != nil || len(rows) != 1+len(cells) {
		t.Fatalf("the CSV has %d rows: %v", len(rows), err)
	}
	var fromYAML pastDeletions
	if err := yaml.Unmarshal([]byte(printed["yaml"]), &fromYAML); err != nil {
		t.Fatal(err)
	}
	fromJSON := decode[pastDeletions](reply{t: t, stdout: printed["json"]})
	for i, cell := range cells {
		for _, column := range []string{"volumeHandle", "orderedBy"} {
			if got := rows[1+i][slices.Index(rows[0], column)]; got != cell[1] {
				t.Errorf("in CSV the %s %q is %q, want %q", column, cell[0], got, cell[1])
			}
		}
		if j, y := fromJSON.Items[i], fromYAML.Items[i]; j != y || j.VolumeHandle != cell[0] || j.Bytes != 1<<30 {
			t.Errorf("%q decodes from JSON as %#v, and from YAML as %#v", cell[0], j, y)
		}
	}
}

func TestHistoryNamesWhatIsWrongWithItsInput(t *testing.T) {
	o := withoutSidecar(t)
	for args, want := range map[string]string{
		"history --since=week":         "such as 90m or 7d",
		"history --since=-1h":          "such as 90m or 7d",
		"history --since=2999-01-01":   "in the past",
		"history a b":                  "give one name",
		"history --driver=":            "--driver is empty",
		"history --driver=mistyped,a=": `no VolumeDeletion, StorageClass, intent or PersistentVolume names the driver "mistyped,a="`,
		"history -o name":              "use wide, csv, json or yaml",
		"history --as=stranger":        "the chart's viewer",
		"status -o csv":                "use json or yaml",
		"doctor -o wide":               "use json or yaml",
	} {
		if r := o.run(strings.Fields(args)...).want(1, want); r.stdout != "" || strings.Count(r.stderr, "\n") != 1 {
			t.Errorf("%s printed more than one message", args)
		}
	}
	o.run("history", "").want(1, "not empty")

	o.Class("standard").Create()
	o.ofDriver("history").want(0, "No deletion is recorded", o.DriverName)

	auditor := o.as("auditor", rbacv1.PolicyRule{APIGroups: []string{ledgerv1.GroupName}, Resources: []string{ledgerv1.DeletionPlural}, Verbs: []string{"list"}})
	o.ofDriver("history", auditor).want(1, "no VolumeDeletion names the driver", "you may not list any StorageClass")
	o.deletedAgo("one", time.Hour, func(*ledgerv1.DeletionSpec) {})
	o.wantHistory("one", "--driver", o.DriverName, auditor)
}

func TestHistoryWithoutItsCRDAndWithALooserOne(t *testing.T) {
	t.Parallel()
	o := &operator{World: harness.StartCluster(t, harness.Options{NoChart: true}).NewWorld(t), t: t}
	o.run("history").want(1, "no VolumeDeletion CRD", "install the volume-ledger chart")

	// Today's CRD accepts nothing that cannot be read.
	crd := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"group": ledgerv1.GroupName, "scope": "Cluster", "names": map[string]any{"kind": "VolumeDeletion", "plural": ledgerv1.DeletionPlural},
		"versions": []any{map[string]any{
			"name": ledgerv1.SchemeGroupVersion.Version, "served": true, "storage": true,
			"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		}},
	}}}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	crd.SetName(ledgerv1.Resource(ledgerv1.DeletionPlural).String())
	o.Create(crd)
	if err := o.Cluster.WaitServed(t.Context(), ledgerv1.SchemeGroupVersion, ledgerv1.DeletionPlural); err != nil {
		t.Fatal(err)
	}
	broken := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"driver": o.DriverName, "volumeHandle": "vol-broken", "size": "1e999999999", "deletedAt": "yesterday", "reason": "Novel",
	}}}
	broken.SetGroupVersionKind(ledgerv1.SchemeGroupVersion.WithKind("VolumeDeletion"))
	broken.SetName(o.Name("broken"))
	o.Create(broken)
	o.deletedAgo("sound", time.Hour, func(*ledgerv1.DeletionSpec) {})

	o.wantHistory("sound broken", "--since=1d")
	if r := o.run("history").want(0, "vol-broken", "Novel", "vol-sound"); !strings.Contains(r.stderr, broken.GetName()+" cannot be read") {
		t.Errorf("the standard error does not name the unreadable record")
	}
}
