package plugin_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/inventory"
	"github.com/volume-ledger/volume-ledger/pkg/text"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// offline is an operator with files and no cluster.
type offline struct {
	t   *testing.T
	dir string
}

func noCluster(t *testing.T) offline {
	t.Parallel()
	return offline{t, t.TempDir()}
}

// command is a line for bash, in the root of the checkout, with $dir for the test's own folder.
func (o offline) command(line string) *exec.Cmd {
	o.t.Helper()
	plugin := harness.Program(o.t, "kubectl-volumeledger")
	cmd := exec.CommandContext(o.t.Context(), "bash", "-c", line)
	// A kubeconfig that is a folder fails any attempt to reach a cluster.
	cmd.Dir, cmd.Env = filepath.Join("..", ".."), append(os.Environ(), "PATH="+filepath.Dir(plugin)+":"+os.Getenv("PATH"), "dir="+o.dir, "KUBECONFIG="+o.dir)
	return cmd
}

func (o offline) report(flags, input string) reply {
	o.t.Helper()
	cmd := o.command("kubectl-volumeledger report " + flags)
	cmd.Stdin = strings.NewReader(input)
	return (&operator{t: o.t}).capture(cmd)
}

const sampleFlags = "--disks docs/sample/disks.json --pvs docs/sample/pvs.yaml"

func TestAFileOfPricesReplacesTheBuiltInOnes(t *testing.T) {
	const prices = `
description: our contract of January 2026
prices:
- {driver: ebs.csi.aws.com, type: gp3, perGiB: 0.064, currency: USD}
- {driver: rbd.csi.ceph.com, perGiB: 0.02, currency: EUR}
- {driver: disk.csi.azure.com, type: Premium_LRS, perDisk: {32: 4.80, 128: 17.90}, currency: USD}
`
	noCluster(t).report(sampleFlags+" --prices -", prices).want(0, "about 86.40 USD a month for the 3 with a price", "from our contract of January 2026")
}

func TestReportReadsPipes(t *testing.T) {
	const leaks = "vol-00fd630f1f29d0da9\nvol-0f28c105d1fb17c23\n"
	o := noCluster(t)
	o.report("--disks - --pvs <(cat docs/sample/pvs.yaml) --verdict unmatched -o name < <(cat docs/sample/disks.json)", "").want(0, "standard input: 9 disks").wantStdout(leaks)
	o.report(sampleFlags+" --disks <(cat docs/sample/disks.json) --verdict Unmatched -o name --exit-code", "").want(2, "Disks to look at: 2 Unmatched.").wantStdout(leaks)
	o.report(sampleFlags+" -o name", "").want(0, "WARNING", "those in use too")
	// A listing that failed must not look like an account with no waste.
	o.report("--disks - --no-cluster --exit-code", "").want(1, "standard input: it is empty").wantStdout("")
	o.report("--disks - --no-cluster --exit-code", "[]").want(0, "No waste found.", "a command that fails")
	// Nor must one of the wrong region, or a cluster that still has a node.
	o.report("--disks - --pvs docs/sample/pvs.yaml --exit-code", `{"Volumes": []}`).want(2, "In no listing", "1 Released.")
	o.report("--disks docs/sample/disks.json --no-cluster --exit-code", "").want(2, "1 Unmatched, 7 OtherCluster.")
}

func TestADiskNewerThanTheSavedPVsIsTooNew(t *testing.T) {
	o := noCluster(t)
	disks := detachedDisks("shop", time.Now().Add(-10*time.Minute).Format(time.RFC3339), "vol-new")
	if err := o.command(`cp docs/sample/pvs.yaml "$dir" && touch -d '1 day ago' "$dir/pvs.yaml"`).Run(); err != nil {
		t.Fatal(err)
	}
	o.report(`--disks - --pvs "$dir/pvs.yaml" --min-age 0 --verdict Unmatched,TooNew -o csv`, disks).want(0, "vol-new,TooNew")
	o.report(`--disks - --pvs <(cat "$dir/pvs.yaml") --min-age 5m --exit-code -o csv`, disks).want(2, "vol-new,Unmatched")
	// No PV will come for it, so a teardown must not pass.
	o.report("--disks - --no-cluster --exit-code -o csv", disks).want(2, "vol-new,TooNew")
}

func TestReportRefusesFlagsThatCannotBeMet(t *testing.T) {
	o := noCluster(t)
	if err := o.command(fmt.Sprintf(`truncate -s %d "$dir/huge.json"`, inventory.MaxFileBytes+1)).Run(); err != nil {
		t.Fatal(err)
	}
	for flags, cause := range map[string]string{
		"--no-cluster":                              "--disks",
		sampleFlags + " --no-cluster":               "leave one of them out",
		sampleFlags + " more.json":                  "before each file",
		sampleFlags + " --verdict Leaked":           "Unmatched, Released",
		sampleFlags + " --verdict=":                 "--verdict is empty",
		sampleFlags + " --min-age -1h":              "--min-age",
		sampleFlags + " --prices README.md":         "README.md: ",
		sampleFlags + " -o table":                   "html",
		"--disks - --pvs -":                         "only once",
		"--contexts a,b --context c":                "all of them in --contexts",
		"--no-cluster --disks docs":                 "docs is a folder",
		"--no-cluster --disks none.json":            "none.json: no such file",
		"--no-cluster --disks docs/sample/pvs.yaml": "give it with --pvs",
		`--no-cluster --disks "$dir/huge.json"`:     "huge.json: it is larger than 1Gi",
		"--disks docs/sample/disks.json":            "--no-cluster",
	} {
		o.report(flags, "").want(1, cause).wantStdout("")
	}
}

func TestTagsStayText(t *testing.T) {
	o := noCluster(t)
	disks := detachedDisks("=cmd|' /C calc'!A0\x1b[2J\u202e\nInUse", longAgo, `"><script>alert(1)</script>`, "vol-1; $(reboot)\r\nvol-2")
	for _, format := range []string{"", "-o wide", "-o name", "-o csv", "-o json", "-o yaml", "-o html"} {
		r := o.report("--disks - --no-cluster "+format, disks).want(0, "reboot").without("\nInUse", "\nvol-2")
		if strings.ContainsFunc(strings.ReplaceAll(r.stdout+r.stderr, "\n", ""), text.Unprintable) {
			t.Errorf("%q has control characters", format)
		}
		switch format {
		case "-o name":
			r.wantStdout("'\"><script>alert(1)</script>'\n'vol-1; $(reboot)  vol-2'\n")
		case "-o html":
			r.without("<script>alert", "src=", "://").want(0, "&lt;script&gt;alert")
		case "-o csv":
			if rows, err := csv.NewReader(strings.NewReader(r.stdout)).ReadAll(); err != nil || len(rows) != 3 || !strings.HasPrefix(rows[1][slices.Index(rows[0], "namespace")], "'=") {
				t.Errorf("got %q, %v", rows, err)
			}
		}
	}
}

func TestAnInterruptEndsTheWaitForAPipe(t *testing.T) {
	cmd := noCluster(t).command("exec kubectl-volumeledger report --disks - --no-cluster")
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	pipe, err := cmd.StdinPipe()
	if err := cmp.Or(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	// This is more than fits in a pipe, so the plugin is reading by the time that it is written.
	_, err = io.WriteString(pipe, "["+strings.Repeat(" ", 1<<20))
	(&operator{t: t}).ended(cmd, cmp.Or(err, cmd.Process.Signal(os.Interrupt), cmd.Wait()), &stdout, &stderr).want(1, "interrupted")
}

func TestThePageHasBarsAndSortsInABrowser(t *testing.T) {
	o := noCluster(t)
	page := o.report(sampleFlags+" -o html", "").want(0, "about 208.00 USD", `analytics</td><td class="track"><div class="bar" style="width: 100.0%"`, `style="width: 8.0%"`).stdout
	browser := os.Getenv("CHROMIUM")
	if browser == "" {
		t.Skip("set CHROMIUM to the path of that program to run the rest of this test")
	}
	const clicks = `<script>
		const [, , claim, , size] = document.querySelectorAll("th button"), first = column => document.querySelector(".disks tbody tr").cells[column].textContent;
		document.title = [[size, 4], [size, 4], [claim, 2], [claim, 2]].map(([head, column]) => (head.click(), first(column))).join("|");
	</script>`
	path := filepath.Join(o.dir, "report.html")
	if err := os.WriteFile(path, []byte(page+clicks), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	dom, err := exec.CommandContext(t.Context(), browser, append(flags, "--user-data-dir="+filepath.Join(o.dir, "profile"), "file://"+path)...).Output()
	if want := "<title>1000Gi|20Gi||warehouse</title>"; err != nil || !bytes.Contains(dom, []byte(want)) {
		t.Errorf("the page lacks %s: %v: %.600s", want, err, dom)
	}
}
