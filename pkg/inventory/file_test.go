package inventory

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func cluster(t *testing.T, content string) *Cluster {
	t.Helper()
	read, err := ReadPVs("pvs", strings.NewReader(content), now)
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func asYAML(t *testing.T, content string) string {
	t.Helper()
	converted, err := yaml.JSONToYAML([]byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return string(converted)
}

// savedForms are the ways in which one file's content reaches us.
func savedForms(t *testing.T, content string) map[string]string {
	t.Helper()
	encode := func(e encoding.Encoding, s string) string {
		encoded, err := e.NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(content)); err != nil {
		t.Fatal(err)
	}
	forms := map[string]string{"one line": compact.String(), "in an array": "[" + content + "]"}
	forms["through Python"] = strings.NewReplacer("-04T", "-04 ", ": 10,", ": 10.0,").Replace(content)
	for format, text := range map[string]string{"JSON": content, "YAML": asYAML(t, content)} {
		forms[format+" after empty lines"] = "\n\n" + text
		forms[format+" from PowerShell"] = encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text)
		forms[format+" in big-endian UTF-16"] = encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text)
		forms[format+" with a BOM"] = encode(unicode.UTF8BOM, text)
		forms[format+" in Windows-1252"] = encode(charmap.Windows1252, text)
	}
	return forms
}

func TestListingsReadAsTheyAreSaved(t *testing.T) {
	for name := range samples {
		for form, content := range savedForms(t, sample(t, name)) {
			t.Run(name+" "+form, func(t *testing.T) { wantSample(t, name, listing(t, content), listing(t, content+content)) })
		}
	}
}

func TestTagsThatLookLikeNumbersStayText(t *testing.T) {
	for _, tag := range []string{"0089", "012345678901", "1234e56", "1_000"} {
		wantSample(t, "ebs", listing(t, strings.Replace(asYAML(t, sample(t, "ebs")), "café", tag, 1)))
	}
}

func pvList(t *testing.T, handles ...string) string {
	t.Helper()
	items := []*corev1.PersistentVolume{}
	for _, handle := range handles {
		pv := newPV(corev1.VolumeBound, csi("ebs.csi.aws.com", handle))
		pv.Kind = "PersistentVolume"
		items = append(items, pv)
	}
	encoded, err := json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "", "    ")
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded) + "\n"
}

// A reader that kept only the last of them would leave the first cluster's disks Unmatched.
func TestClustersAppendedToOneFileAreAllRead(t *testing.T) {
	first, second := savedForms(t, pvList(t, "vol-0a", "vol-0b")), savedForms(t, pvList(t, "vol-0c"))
	files := map[string]string{"YAML documents": "---\n" + asYAML(t, pvList(t, "vol-0a", "vol-0b")) + "---\n" + asYAML(t, pvList(t, "vol-0c")) + "---\n"}
	for form := range first {
		files[form] = first[form] + second[form]
	}
	for form, content := range files {
		got := slices.Sorted(maps.Keys(verdicts(reportOn([]*Cluster{cluster(t, content)}).Volumes)))
		if !slices.Equal(got, []string{"vol-0a", "vol-0b", "vol-0c"}) {
			t.Errorf("%s: got %v", form, got)
		}
	}
}

func ebsPage(id, zone, rest string) string {
	return `{"Volumes": [{"VolumeId": "` + id + `", "Size": 1, "State": "available", "CreateTime": "2025-03-04T09:12:40Z", "AvailabilityZone": "` + zone + `"}]` + rest + "}\n"
}

func TestPagesAndRegionsFollowOneAnother(t *testing.T) {
	pages := []string{ebsPage("vol-1", "us-east-1a", `, "NextToken": "x"`), ebsPage("vol-2", "us-east-1b", `, "NextToken": null`), `{"Volumes": []}`, ebsPage("vol-3", "eu-west-1a", "")}
	var appended string
	for _, page := range pages {
		appended += asYAML(t, page)
	}
	for _, content := range []string{strings.Join(pages, ""), asYAML(t, "["+strings.Join(pages, ",")+"]"), appended} {
		if got := len(listing(t, content).disks); got != 3 {
			t.Errorf("got %d disks from %s", got, content)
		}
	}
	if got := listing(t, sample(t, "ebs")+sample(t, "hetzner")+"[]null"); len(got.disks) != 7 || len(got.backends) != 2 {
		t.Errorf("got %d disks of %d backends", len(got.disks), len(got.backends))
	}
}

func wantError(t *testing.T, what string, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("%s: the error lacks %q: %v", what, fragment, err)
		}
	}
}

func TestABadListingNamesTheFileTheCauseAndTheCommand(t *testing.T) {
	const aws, gcloud = "aws ec2 describe-volumes", "gcloud compute disks list"
	without := func(name, field string) string {
		return strings.ReplaceAll(sample(t, name), `"`+field+`"`, `"dropped`+field+`"`)
	}
	cut := ebsPage("vol-1", "us-east-1a", `, "NextToken": "x"`)
	for what, c := range map[string]struct{ content, cause, command string }{
		"nothing":                   {" \n", "empty", aws},
		"a mistyped query":          {"null\n", "null", aws},
		"a line in a field's name":  {`{"a\nb": 1}`, "a b", aws},
		"comments alone":            {"# no disks\n", "empty", aws},
		"a first page":              {cut, "NextToken", aws},
		"a first page in YAML":      {asYAML(t, cut), "NextToken", aws},
		"a cut before a region":     {cut + ebsPage("vol-2", "eu-west-1a", ""), "NextToken", aws},
		"a page of GCE's API":       {`{"items": ` + sample(t, "gce") + `, "nextPageToken": "x"}`, "nextPageToken", gcloud},
		"a page of Hetzner's API":   {`{"volumes": ` + sample(t, "hetzner") + `, "meta": {"pagination": {"next_page": 2}}}`, "next_page", "hcloud"},
		"half a file":               {sample(t, "ebs")[:900], "ends in the middle", aws},
		"a table":                   {"-----------------\n|DescribeVolumes|\n+---------------+\n||   Volumes   ||\n", "table", aws},
		"columns":                   {"NAME  LOCATION  SIZE_GB\ndata  us-east1-b  10\n", "table", gcloud},
		"text":                      {"VOLUMES\tus-east-1a\t2025-03-04T09:12:40+00:00\tFalse\n", "table", aws},
		"a warning first":           {"WARNING: an update is available\n" + sample(t, "gce"), "text", gcloud},
		"IDs alone":                 {`["vol-0a", "vol-0b"]`, "query", aws},
		"renamed fields":            {`[{"Disk": "vol-0a", "GiB": 8}]`, "Disk, GiB", aws},
		"an error of doctl":         {`{"errors": [{"detail": "unauthorized"}]}`, "errors", "doctl"},
		"snapshots":                 {`{"Snapshots": [{"SnapshotId": "snap-1", "VolumeId": "vol-1"}]}`, "Snapshots", aws},
		"Azure's snapshots":         {strings.ReplaceAll(sample(t, "azure"), "/disks/", "/snapshots/"), "not that of a disk", "az disk list"},
		"Longhorn's replicas":       {strings.ReplaceAll(sample(t, "longhorn"), `"Volume"`, `"Replica"`), "Replica", "volumes.longhorn.io"},
		"PVs":                       {pvList(t, "vol-0a"), "--pvs", aws},
		"no state":                  {without("ebs", "State"), "lacks State", aws},
		"no tags":                   {`[{"VolumeId": "vol-1", "Size": 1, "State": "available", "CreateTime": "2025-03-04T09:12:40Z", "Encrypted": true}]`, "Tags", aws},
		"no users":                  {strings.ReplaceAll(without("gce", "users"), `"kind"`, `"id"`), "users", gcloud},
		"no server":                 {strings.ReplaceAll(without("hetzner", "server"), `"status"`, `"linux_device"`), "lacks server", "hcloud"},
		"no droplets":               {without("digitalocean", "droplet_ids"), "lacks droplet_ids", "doctl"},
		"a short listing of Cinder": {`[{"ID": "a", "Name": "b", "Status": "available", "Size": 1, "Attached to": []}]`, "lacks Properties", "--long"},
		"a size with a unit":        {strings.Replace(sample(t, "gce"), `"10"`, `"10 GB"`, 1), "sizeGb", gcloud},
		"a size of no disk":         {strings.Replace(sample(t, "ebs"), `"Size": 10`, `"Size": 9000000000000`, 1), "no size", aws},
		"a time of another form":    {strings.Replace(sample(t, "ebs"), "2025-03-04T09:12:40+00:00", "3/4/2025", 1), "CreateTime", aws},
		"a time that is null":       {strings.Replace(sample(t, "ebs"), `"2025-03-04T09:12:40+00:00"`, "null", 1), "no creation time", aws},
		"an alias of itself":        {"Volumes: &a [*a]\n", "line 1", aws},
	} {
		_, err := ReadListing("mine.json", strings.NewReader(c.content))
		wantError(t, what, err, "mine.json: ", c.cause, c.command)
	}
}

func TestPVsThatMayBeIncompleteAreRefused(t *testing.T) {
	whole, refused := pvList(t, "vol-0a", "vol-0b"), pvList(t)
	page := func(metadata string) string {
		return strings.Replace(whole, `"kind": "List"`, `"kind": "PersistentVolumeList", "metadata": {`+metadata+`}`, 1)
	}
	first := page(`"resourceVersion": "1", "continue": "x"`)
	for what, c := range map[string]struct{ content, cause string }{
		"nothing":                   {"", "empty"},
		"kubectl was refused":       {refused, "--no-cluster"},
		"it was refused once":       {whole + refused + whole, "refused"},
		"an error":                  {`{"kind": "Status", "metadata": {}, "message": "forbidden"}`, "forbidden"},
		"claims":                    {strings.ReplaceAll(whole, `"PersistentVolume"`, `"PersistentVolumeClaim"`), "the kind PersistentVolumeClaim"},
		"a table":                   {"NAME   CAPACITY   STATUS\npvc-1  1Gi        Bound\n", "table"},
		"disks":                     {sample(t, "ebs"), "--disks"},
		"Longhorn's disks":          {sample(t, "longhorn"), "--disks"},
		"a first page":              {first, "metadata.continue"},
		"a cut before a cluster":    {first + page(`"resourceVersion": "2"`), "metadata.continue"},
		"half of the JSON":          {whole[:len(whole)/2], "ends in the middle"},
		"half of the YAML":          {strings.TrimSuffix(asYAML(t, whole), "kind: List\n"), "incomplete"},
		"no handle":                 {strings.Replace(whole, `"volumeHandle"`, `"dropped"`, 1), "handle"},
		"no source":                 {strings.Replace(whole, `"csi"`, `"dropped"`, 1), "handle"},
		"a size of the wrong form":  {strings.Replace(whole, `"10Gi"`, `"ten"`, 1), "/spec/capacity/storage"},
		"a field that stands twice": {strings.Replace(whole, `"volumeHandle"`, `"volumeHandle": "vol-0z", "volumeHandle"`, 1), "duplicate"},
	} {
		_, err := ReadPVs("mine.json", strings.NewReader(c.content), now)
		wantError(t, what, err, "mine.json: ", c.cause, "kubectl get pv")
	}

	if got := len(cluster(t, first+page(`"resourceVersion": "1"`)).PVs); got != 4 {
		t.Errorf("two pages have %d PVs", got)
	}
	if got := len(cluster(t, `{"kind": "PersistentVolumeList", "items": []}`).PVs); got != 0 {
		t.Errorf("the API server's own empty list has %d PVs", got)
	}
}

func TestATruncatedFileNeverLosesAPVSilently(t *testing.T) {
	whole := pvList(t, "vol-0a", "vol-0b")
	for _, content := range []string{whole, asYAML(t, whole)} {
		for end := range len(content) {
			if read, err := ReadPVs("pvs", strings.NewReader(content[:end]), now); err == nil && len(read.PVs) != 2 {
				t.Fatalf("got %d PVs from %s", len(read.PVs), content[:end])
			}
		}
	}
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(buffer []byte) (int, error) {
	n := copy(buffer, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestYAMLOverItsLimitIsRefused(t *testing.T) {
	_, err := ReadListing("mine.yaml", io.MultiReader(strings.NewReader("Volumes:\n"), &endless{text: strings.Repeat("- a\n", 1000)}))
	wantError(t, "endless YAML", err, "24 MiB", "--output json")
}
