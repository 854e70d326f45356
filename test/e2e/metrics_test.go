package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestMetricsKeepTheirNamesAndCountWhatHappened(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	sidecar := w.StartSidecarWith(harness.SidecarOptions{HTTP: true})
	class := w.Class("standard").Create()
	sidecar.LeakVolume(w.Claim("leaked", class).Size("2Ki"))
	sidecar = w.StartSidecarWith(harness.SidecarOptions{HTTP: true, Flags: []string{"--leader-election"}})
	w.WaitEmpty()

	for _, method := range []string{sampledriver.CreateVolume, sampledriver.DeleteVolume} {
		w.Driver.Fail(sampledriver.Fault{Method: method, Count: 1, Code: codes.Aborted})
	}
	claim, _ := w.Claim("data", class).Bind()
	w.Delete(claim)
	w.WaitEmpty()

	names := strings.NewReplacer("CLASS", fmt.Sprintf("class=%q", class.Name), "DRIVER", fmt.Sprintf("%q", w.DriverName), "LEASE", w.Lease().Name)
	for _, line := range []string{
		`csi_sidecar_operations_seconds_count{driver_name=DRIVER,grpc_status_code="OK",method_name="/csi.v1.Controller/CreateVolume"} 2`,
		`csi_sidecar_operations_seconds_bucket{driver_name=DRIVER,grpc_status_code="Aborted",method_name="/csi.v1.Controller/DeleteVolume",le="600"} 1`,
		`controller_persistentvolumeclaim_provision_total{CLASS,source=""} 1`,
		`controller_persistentvolumeclaim_provision_failed_total{CLASS,source=""} 1`,
		`controller_persistentvolumeclaim_provision_duration_seconds_count{CLASS,source=""} 1`,
		`controller_persistentvolume_delete_total{CLASS} 1`,
		`controller_persistentvolume_delete_failed_total{CLASS} 1`,
		`controller_persistentvolume_delete_duration_seconds_count{CLASS} 1`,
		`leader_election_master_status{name="LEASE"} 1`,
		`volume_ledger_reclaimed_volumes_total{driver=DRIVER} 1`,
		`volume_ledger_reclaimed_bytes_total{driver=DRIVER} 2048`,
		`volume_ledger_replays_total{answer="Created",driver=DRIVER} 2`,
		`volume_ledger_failures_total{driver=DRIVER,operation="CreateVolume"} 1`,
		`volume_ledger_failures_total{driver=DRIVER,operation="DeleteVolume"} 1`,
	} {
		line = names.Replace(line)
		name, _, _ := strings.Cut(line, "{")
		w.Eventually("the metrics have "+line, func() error {
			series := seriesNamed(sidecar, name)
			return harness.Expect(strings.Contains(series, line+"\n"), "they have:\n%s", series)
		})
	}

	for name, fragments := range map[string][]string{
		"workqueue_adds_total":                   {`name="claims"`, `name="volumes"`},
		"workqueue_depth":                        {`name="claims"`, `name="volumes"`},
		"go_goroutines":                          {" "},
		"process_start_time_seconds":             {" "},
		"promhttp_metric_handler_requests_total": {`code="200"`},
	} {
		for _, fragment := range fragments {
			if series := seriesNamed(sidecar, name); !strings.Contains(series, fragment) {
				t.Errorf("%s lacks a series with %q, and has:\n%s", name, fragment, series)
			}
		}
	}
	if strings.Contains(sidecar.Get("/metrics"), string(claim.UID)) {
		t.Error("a metric names a volume")
	}
}

func seriesNamed(sidecar *harness.Sidecar, name string) string {
	var series strings.Builder
	for line := range strings.Lines(sidecar.Get("/metrics")) {
		if strings.HasPrefix(line, name) {
			series.WriteString(line)
		}
	}
	return series.String()
}
