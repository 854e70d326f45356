package chart_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const (
	alertsFile    = chart + "/files/alerts.yaml"
	dashboardFile = chart + "/files/dashboard.json"
	alertTests    = "testdata/alerts_test.yaml"
)

type rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func rulesOf(t *testing.T, ruleFile string) []rule {
	t.Helper()
	var parsed struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal([]byte(ruleFile), &parsed))
	return parsed.Groups[0].Rules
}

// renderRuleFile is what the Prometheus operator would make of the PrometheusRule.
func renderRuleFile(t *testing.T, values string) string {
	t.Helper()
	ruleFile, err := yaml.Marshal(render(t, values)["PrometheusRule/"+exporterName].Object["spec"])
	must(t, err)
	return string(ruleFile)
}

func TestAlertsWithPromtool(t *testing.T) {
	if output, err := exec.CommandContext(t.Context(), program(t, "promtool"), "test", "rules", alertTests).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestEveryAlertHasARunbookAndATest(t *testing.T) {
	runbooks, tests := read(t, "../../docs/runbooks.md"), read(t, alertTests)
	for _, r := range rulesOf(t, read(t, alertsFile)) {
		link := r.Annotations["runbook_url"]
		if !strings.HasSuffix(link, "/docs/runbooks.md#"+strings.ToLower(r.Alert)) || !strings.Contains(runbooks, "\n## "+r.Alert+"\n") {
			t.Errorf("%s: %q leads to no runbook", r.Alert, link)
		}
		if !strings.Contains(tests, link) {
			t.Errorf("no promtool test sees %s fire", r.Alert)
		}
		if _, err := template(t, "prometheusRule: {overrides: {"+r.Alert+": {enabled: false}}}"); err != nil {
			t.Errorf("%s cannot be overridden: %v", r.Alert, err)
		}
	}
}

func TestEveryHeldReasonHasARunbookEntry(t *testing.T) {
	runbooks := read(t, "../../docs/runbooks.md")
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(read(t, "../../apis/ledger/v1alpha1/status_types.go"), -1) {
		if ledgerv1.Reason(match[1]).Held() && !strings.Contains(runbooks, "`"+match[1]+"`") {
			t.Errorf("the runbooks do not mention %s", match[1])
		}
	}
}

func TestAlertsAndDashboardUseOnlyDocumentedMetrics(t *testing.T) {
	reference := read(t, "../../docs/reference/metrics.md")
	for _, name := range regexp.MustCompile(`volume_ledger_\w+`).FindAllString(read(t, alertsFile)+read(t, dashboardFile), -1) {
		if !strings.Contains(reference, "| `"+name+"` |") {
			t.Errorf("%s is not in the reference", name)
		}
	}
}

func TestPrometheusRuleIsThePlainFile(t *testing.T) {
	if diff := cmp.Diff(rulesOf(t, read(t, alertsFile)), rulesOf(t, renderRuleFile(t, "prometheusRule: {enabled: true}"))); diff != "" {
		t.Errorf("(-file +rendered):\n%s", diff)
	}
}

func TestAnOverrideChangesOnlyItsAlert(t *testing.T) {
	got := rulesOf(t, renderRuleFile(t, `
prometheusRule:
  enabled: true
  alertLabels: {team: storage}
  runbookURL: https://wiki.example.com/ledger
  overrides:
    VolumeIntentOrphaned: {for: 1h, expr: vector(1), labels: {severity: critical, team: night}}
    VolumeAuditFindings: {enabled: false}
`))
	want := slices.DeleteFunc(rulesOf(t, read(t, alertsFile)), func(r rule) bool { return r.Alert == "VolumeAuditFindings" })
	for _, r := range want {
		r.Labels["team"] = "storage"
		r.Annotations["runbook_url"] = "https://wiki.example.com/ledger#" + strings.ToLower(r.Alert)
	}
	want[0].For, want[0].Expr, want[0].Labels = "1h", "vector(1)", map[string]string{"severity": "critical", "team": "night"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
