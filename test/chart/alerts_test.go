package chart_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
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
	harness.Must(t, yaml.Unmarshal([]byte(ruleFile), &parsed))
	return parsed.Groups[0].Rules
}

// renderRuleFile is what the Prometheus operator would make of the PrometheusRule.
func renderRuleFile(t *testing.T, values string) string {
	t.Helper()
	ruleFile, err := yaml.Marshal(render(t, values)["PrometheusRule/"+exporterName].Object["spec"])
	harness.Must(t, err)
	return string(ruleFile)
}

func promtool(t *testing.T, testFile string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), harness.Program(t, "promtool"), "test", "rules", testFile).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestAlertsWithPromtool(t *testing.T) {
	t.Parallel()
	promtool(t, alertTests)
}

// ruleTests is a promtool test file.
type ruleTests struct {
	RuleFiles []string   `json:"rule_files"`
	Interval  string     `json:"evaluation_interval"`
	Tests     []ruleTest `json:"tests"`
}

type ruleTest struct {
	Name     string        `json:"name"`
	Interval string        `json:"interval"`
	Input    []inputSeries `json:"input_series"`
	Checks   []struct {
		Time   string          `json:"eval_time"`
		Alert  string          `json:"alertname"`
		Firing []expectedAlert `json:"exp_alerts"`
	} `json:"alert_rule_test"`
}

type inputSeries struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

type expectedAlert struct {
	Labels      map[string]string `json:"exp_labels"`
	Annotations map[string]string `json:"exp_annotations"`
}

// scrapedTwice is the input as two replicas in the cluster would report it.
func scrapedTwice(input []inputSeries, cluster string) []inputSeries {
	var copies []inputSeries
	for _, in := range input {
		name, labels, _ := strings.Cut(strings.TrimSuffix(in.Series, "}"), "{")
		for replica := range 2 {
			copies = append(copies, inputSeries{fmt.Sprintf(`%s{cluster=%q, instance="%d", %s}`, name, cluster, replica, labels), in.Values})
		}
	}
	return copies
}

// Each case happens in two clusters at once, beside a healthy one with the same driver, which must neither hide nor share the alerts.
func TestAlertsTellClustersApart(t *testing.T) {
	t.Parallel()
	var file ruleTests
	// Unquoted, values such as 0x15 would be read as hexadecimal numbers.
	quoted := regexp.MustCompile(`(?m)values: (.+)$`).ReplaceAllString(read(t, alertTests), `values: "$1"`)
	harness.Must(t, yaml.UnmarshalStrict([]byte(quoted), &file))
	rules, err := filepath.Abs(alertsFile)
	harness.Must(t, err)
	file.RuleFiles = []string{rules}
	healthy := scrapedTwice(file.Tests[0].Input, "healthy")
	file.Tests = slices.DeleteFunc(file.Tests, func(test ruleTest) bool {
		return len(test.Input) == 0 || strings.Contains(test.Input[0].Series, "cluster=")
	})
	for i, test := range file.Tests {
		file.Tests[i].Input = slices.Concat(healthy, scrapedTwice(test.Input, "east"), scrapedTwice(test.Input, "west"))
		for j, check := range test.Checks {
			test.Checks[j].Firing = nil
			for _, alert := range check.Firing {
				for _, cluster := range []string{"east", "west"} {
					labels := maps.Clone(alert.Labels)
					labels["cluster"] = cluster
					test.Checks[j].Firing = append(test.Checks[j].Firing, expectedAlert{labels, alert.Annotations})
				}
			}
		}
	}
	content, err := yaml.Marshal(file)
	harness.Must(t, err)
	promtool(t, write(t, string(content)))
}

func TestOnlyStalledProvisioningPages(t *testing.T) {
	t.Parallel()
	for _, r := range rulesOf(t, read(t, alertsFile)) {
		if (r.Labels["severity"] == "critical") != (r.Alert == "VolumeProvisioningStalled") {
			t.Errorf("%s has the severity %q", r.Alert, r.Labels["severity"])
		}
	}
}

func TestEveryAlertHasARunbookAndATest(t *testing.T) {
	t.Parallel()
	runbooks, tests := read(t, "../../docs/runbooks.md"), read(t, alertTests)
	for _, r := range rulesOf(t, read(t, alertsFile)) {
		link := r.Annotations["runbook_url"]
		if !strings.HasSuffix(link, "/docs/runbooks.md#"+strings.ToLower(r.Alert)) || !strings.Contains(runbooks, "\n## "+r.Alert+"\n") {
			t.Errorf("%s: %q leads to no runbook", r.Alert, link)
		}
		row := fmt.Sprintf(`(?m)^\| \[%s\]\S+ \| %s \|.*\| %s \|$`, r.Alert, r.Labels["severity"], r.For)
		if !regexp.MustCompile(row).MatchString(runbooks) {
			t.Errorf("the runbooks' table does not list %s as %s after %s", r.Alert, r.Labels["severity"], r.For)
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
	t.Parallel()
	runbooks := read(t, "../../docs/runbooks.md")
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(read(t, "../../apis/ledger/v1alpha1/status_types.go"), -1) {
		if ledgerv1.Reason(match[1]).Held() && !strings.Contains(runbooks, "`"+match[1]+"`") {
			t.Errorf("the runbooks do not mention %s", match[1])
		}
	}
}

func TestAlertsAndDashboardUseOnlyDocumentedMetrics(t *testing.T) {
	t.Parallel()
	reference := read(t, "../../docs/reference/metrics.md")
	for _, name := range regexp.MustCompile(`volume_ledger_\w+`).FindAllString(read(t, alertsFile)+read(t, dashboardFile), -1) {
		if !strings.Contains(reference, "| `"+name+"` |") {
			t.Errorf("%s is not in the reference", name)
		}
	}
}

func TestPrometheusRuleIsThePlainFile(t *testing.T) {
	t.Parallel()
	if diff := cmp.Diff(rulesOf(t, read(t, alertsFile)), rulesOf(t, renderRuleFile(t, "prometheusRule: {enabled: true}"))); diff != "" {
		t.Errorf("(-file +rendered):\n%s", diff)
	}
}

func TestAnOverrideChangesOnlyItsAlert(t *testing.T) {
	t.Parallel()
	got := rulesOf(t, renderRuleFile(t, `
prometheusRule:
  enabled: true
  alertLabels: {team: storage}
  runbookURL: https://wiki.example.com/ledger
  overrides:
    VolumeProvisioningStalled: {for: 1h, expr: vector(1), labels: {severity: warning, team: night}}
    VolumeAuditFindings: {enabled: false}
`))
	want := slices.DeleteFunc(rulesOf(t, read(t, alertsFile)), func(r rule) bool { return r.Alert == "VolumeAuditFindings" })
	for _, r := range want {
		r.Labels["team"] = "storage"
		r.Annotations["runbook_url"] = "https://wiki.example.com/ledger#" + strings.ToLower(r.Alert)
	}
	want[0].For, want[0].Expr, want[0].Labels = "1h", "vector(1)", map[string]string{"severity": "warning", "team": "night"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
