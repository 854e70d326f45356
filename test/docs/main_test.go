// Package docs_test follows the manual as a reader would. It takes the commands from the
// Markdown, runs them against a real control plane, and checks both what the backend
// then contains and the output that the page shows.
//
// Invariant: in a page that is followed, every command runs, every text block is compared with
// real output, and every other block is used, unless a comment before it says why not.
package docs_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

const root = "../.."

func TestMain(m *testing.M) { harness.Main(m, harness.Options{NoChart: true}) }

type task struct {
	page   string
	follow func(*reader)
}

// Most commands reach the whole cluster, so the pages take turns. They are grouped by what they need.
var (
	// firstTask installs the chart on an empty cluster.
	firstTask = task{"docs/install.md", install}
	// parallelTasks touch only their own volumes.
	parallelTasks = []task{{"docs/report.md", findWaste}, {"docs/undo.md", undo}, {"docs/orphans.md", dealWithOrphans}}
	// serialTasks need the cluster to themselves. The last one removes the chart.
	serialTasks = []task{{"docs/pause.md", pause}, {"docs/upgrade.md", upgrade}, {"docs/leave.md", leave}}
	// lastTask needs an empty cluster again.
	lastTask = task{"README.md", tryTheREADME}
)

// lookUpPages describe no task, and their commands have placeholders or run whole test suites.
var lookUpPages = []string{
	"architecture.md", "compatibility.md", "deletion.md", "performance.md", "plugin.md", "runbooks.md", "verification.md",
}

func TestTheTaskPages(t *testing.T) {
	t.Parallel()
	goBin := t.TempDir()
	follow := func(t *testing.T, task task) { task.follow(openInCluster(t, task.page, goBin)) }

	t.Run(filepath.Base(firstTask.page), func(t *testing.T) { follow(t, firstTask) })
	t.Run("parallel", func(t *testing.T) {
		ensureChart(t)
		for _, task := range parallelTasks {
			t.Run(filepath.Base(task.page), func(t *testing.T) {
				t.Parallel()
				follow(t, task)
			})
		}
	})
	for _, task := range serialTasks {
		t.Run(filepath.Base(task.page), func(t *testing.T) {
			ensureChart(t)
			follow(t, task)
		})
	}
	t.Run(filepath.Base(lastTask.page), func(t *testing.T) { follow(t, lastTask) })
}

// ensureChart lets -run select a page without the one that installs the chart.
func ensureChart(t *testing.T) {
	t.Helper()
	cluster := harness.SharedCluster(t)
	if _, err := cluster.Helm(t.Context(), "status", harness.Release, "--namespace", harness.SystemNamespace); err != nil {
		cluster.InstallChart(t)
	}
}

func TestEveryPageIsFollowedOrIsForLookUp(t *testing.T) {
	known := append(slices.Clone(lookUpPages), filepath.Base(driversPage))
	for _, task := range slices.Concat([]task{firstTask}, parallelTasks, serialTasks) {
		known = append(known, filepath.Base(task.page))
	}
	files, err := os.ReadDir(filepath.Join(root, "docs"))
	must(t, err)
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".md" && !slices.Contains(known, file.Name()) {
			t.Errorf("no test follows docs/%s; add a task for it, or add it to lookUpPages", file.Name())
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}
