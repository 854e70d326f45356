package chart_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
)

type prometheus struct {
	world   *harness.World
	address string
}

// startPrometheus scrapes the target once with no cluster label, and as two replicas in the cluster "east".
func startPrometheus(t *testing.T, w *harness.World, ruleFile, target string) prometheus {
	t.Helper()
	address, err := process.FreeAddress()
	harness.Must(t, err)
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: exporter
    static_configs:
      - {targets: [%[2]q]}
      - {targets: [%[2]q], labels: {cluster: east, pod: a}}
      - {targets: [%[2]q], labels: {cluster: east, pod: b}}
`, write(t, ruleFile), target)
	w.StartProcess(process.Spec{Path: harness.Program(t, "prometheus"), Args: []string{
		"--config.file", write(t, config), "--storage.tsdb.path", filepath.Join(w.Dir, "tsdb"), "--web.listen-address", address,
	}})
	return prometheus{w, address}
}

// series counts the results of a query, in which $driver stands for the world's driver.
func (p prometheus) series(query string) (int, error) {
	body, err := harness.Get("http://" + p.address + "/api/v1/query?query=" + url.QueryEscape(strings.ReplaceAll(query, "$driver", p.world.DriverName)))
	if err != nil {
		return 0, err
	}
	var answer struct {
		Data struct{ Result []json.RawMessage }
	}
	err = json.Unmarshal([]byte(body), &answer)
	return len(answer.Data.Result), err
}

func (p prometheus) waitFor(query string) {
	p.world.Eventually("Prometheus finds "+query, func() error {
		count, err := p.series(query)
		return harness.Expect(count > 0, "it finds nothing (error: %v)", err)
	})
}

func TestAnOverdueOrphanFiresAnAlertThatClearsWithTheCleanup(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t, "--orphan-grace-period=10m")
	e := startExporter(t, w, exporterName)
	rules := renderRuleFile(t, "prometheusRule: {enabled: true, overrides: {VolumeIntentOrphaned: {for: 1s}}}")
	p := startPrometheus(t, w, rules, e.address)

	claim, _ := sidecar.KillDuringCreate(w.Claim("data", w.Class("fast").Create()))
	w.DeleteAndWait(claim)
	sidecar = sidecar.Restart()
	orphan := w.WaitReason(claim, ledgerv1.ReasonGracePeriod)
	p.waitFor(`volume_ledger_orphan_overdue_seconds{driver="$driver", reason="GracePeriod"} == 0`)
	p.waitFor(`absent(ALERTS{driver="$driver"})`)

	// The sidecar dies, and twenty-seven minutes pass.
	sidecar.Kill()
	w.UpdateStatus(orphan, func() {
		lost := time.Now().Add(-27 * time.Minute)
		orphan.Status.ClaimLostAt = &metav1.MicroTime{Time: lost}
		orphan.Status.DeleteAfter = &metav1.Time{Time: lost.Add(10 * time.Minute)}
	})
	p.waitFor(`count(ALERTS{alertname="VolumeIntentOrphaned", alertstate="firing", driver="$driver", reason="GracePeriod"}) == 2`)
	for selection, clusters := range map[string]int{".*": 2, "east": 1, "": 1} {
		checkDashboard(t, p, selection, clusters)
	}

	w.StartSidecar() // It gives a full grace period again, but a short one.
	w.WaitEmpty()
	p.waitFor(`absent(ALERTS{driver="$driver"}) and on () volume_ledger_exporter_synced == 1`)
}

// checkDashboard runs every panel's queries while the driver has one orphan of a known handle, and nothing else,
// in each of the clusters that the selection matches.
func checkDashboard(t *testing.T, p prometheus, selection string, clusters int) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	figures := map[string]int{
		"Waiting claims": 0, "Unused volumes": 1, "Unused, still billed": 1 << 30, "In deletion delay": 0, "Paused drivers": 0, "Deleted in the last hour": 0,
		"Bound": 0, "Orphans": 1, "Held": 0, "Orphaned, confirmed": 1 << 30, "Orphaned, possible": 0, "Outside the ledger": 0,
	}
	empty := map[string]bool{"Oldest Pending intent": true, "Reclaimed per hour": true, "Failures per hour": true}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if strings.Count(target.Expr, "volume_ledger_") != strings.Count(target.Expr, `{cluster=~"$cluster"`) {
				t.Errorf("panel %q: %s ignores the chosen cluster", panel.Title, target.Expr)
			}
			query := strings.ReplaceAll(target.Expr, "$cluster", selection)
			if figure, known := figures[panel.Title]; known {
				query = fmt.Sprintf("(%s) == %d", query, figure*clusters)
			}
			if count, err := p.series(query); err != nil || (count == 0) != empty[panel.Title] {
				t.Errorf("panel %q: %s gives %d series, error %v", panel.Title, query, count, err)
			}
		}
	}
}
