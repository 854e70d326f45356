package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestPageDescribesTheChartsCRD(t *testing.T) {
	manifest, err := os.ReadFile("../../../charts/volume-ledger/files/volumeledger.io_volumeprovisioningintents.yaml")
	if err != nil {
		t.Fatal(err)
	}
	page, err := render(manifest)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| `size` | quantity |",
		"| `values` | list of list of string |",
		"| `accessibleTopology` | list of map of string |",
		"required; one of `Delete`, `Retry`, `Restore`",
		"### spec.order.restore.claim\n",
		"- published cannot be taken back.\n",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}

	headings := strings.ToLower(strings.ReplaceAll(page, ".", ""))
	for _, link := range regexp.MustCompile(`\]\(#(\w+)\)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(headings, "# "+link[1]+"\n") {
			t.Errorf("the link to #%s leads nowhere", link[1])
		}
	}
}
