package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

// ExternalProgram is the environment variable that gives the path of another project's program.
type ExternalProgram string

// The programs that some tests run beside ours.
const (
	UpstreamProvisioner ExternalProgram = "UPSTREAM_PROVISIONER"
	HostpathDriver      ExternalProgram = "HOSTPATH_DRIVER"
	SnapshotController  ExternalProgram = "SNAPSHOT_CONTROLLER"
)

// Path is the program's binary. It skips the test if there is none.
func (p ExternalProgram) Path(t testing.TB) string {
	t.Helper()
	path := os.Getenv(string(p))
	if path == "" {
		t.Skipf("set %s to the path of that program to run this test", p)
	}
	return path
}

// SidecarOptions configures a sidecar. The zero value is ours, on the world's driver, with
// retries from 100 ms to 1 s and a grace period of 1 s.
type SidecarOptions struct {
	// Binary is another provisioner to run. It gets none of the flags that only ours knows.
	Binary string
	// Kubeconfig and CSIAddress replace the real ones, as for a proxy or another driver.
	Kubeconfig, CSIAddress string
	// Flags come last, and so win. Env has KEY=value entries.
	Flags, Env []string
	// StockTiming leaves retries and the grace period at the program's defaults.
	StockTiming bool
	// HTTP serves metrics and health on a free port.
	HTTP bool
}

// Sidecar is one run of a provisioner. If it ends and the test did not ask for that, the world's waits fail at once.
type Sidecar struct {
	*process.Process
	// Address is the host:port of its HTTP endpoint, if it has one.
	Address string

	world       *World
	options     SidecarOptions
	endIsWanted atomic.Bool
}

// StartSidecar starts our sidecar with extra flags. It does not wait for it to be ready.
func (w *World) StartSidecar(flags ...string) *Sidecar {
	w.t.Helper()
	return w.StartSidecarWith(SidecarOptions{Flags: flags})
}

// StartSidecarWith is StartSidecar with every choice open.
func (w *World) StartSidecarWith(options SidecarOptions) *Sidecar {
	w.t.Helper()
	s := &Sidecar{world: w, options: options}
	binary := options.Binary
	if binary == "" {
		binary = Program(w.t, "ledger-provisioner")
	}
	if options.CSIAddress == "" && w.Driver == nil {
		w.t.Fatalf("the sidecar has no driver: call StartDriver first, or give a CSIAddress")
	} else if options.CSIAddress == "" {
		options.CSIAddress = w.Driver.Socket()
	}
	args := []string{
		"--csi-address=" + options.CSIAddress,
		"--kubeconfig=" + cmp.Or(options.Kubeconfig, w.Cluster.SidecarKubeconfig),
	}
	if !options.StockTiming {
		args = append(args, "--retry-interval-start=100ms", "--retry-interval-max=1s")
		if options.Binary == "" {
			args = append(args, "--orphan-grace-period=1s")
		}
	}
	if options.HTTP {
		var err error
		s.Address, err = process.FreeAddress()
		w.Must(err)
		args = append(args, "--http-endpoint="+s.Address)
	}
	env := []string{"POD_NAMESPACE=" + SystemNamespace, "NAMESPACE=" + SystemNamespace}
	s.Process = w.StartProcess(process.Spec{Path: binary, Args: append(args, options.Flags...), Env: append(env, options.Env...)})

	w.mu.Lock()
	defer w.mu.Unlock()
	w.sidecars = append(w.sidecars, s)
	return s
}

// StartProcess runs any program until the world ends, and adds its log to the report of a failure.
func (w *World) StartProcess(spec process.Spec) *process.Process {
	w.t.Helper()
	spec.Log = cmp.Or(spec.Log, filepath.Join(w.Dir, fmt.Sprintf("%s-%d.log", filepath.Base(spec.Path), w.serial.Add(1))))
	// To a provisioner the variable outranks the flag, and the user's may name a cluster that matters.
	spec.Env = append([]string{"KUBECONFIG="}, spec.Env...)
	p, err := process.Start(spec)
	w.Must(err)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.processes = append(w.processes, p)
	return p
}

// Program is the path of a program in .bin.
func Program(t T, name string) string {
	t.Helper()
	path, err := toolbox.Path(name)
	Must(t, err)
	return path
}

// Kill is kill -9. It may be called from any goroutine.
func (s *Sidecar) Kill() {
	s.endIsWanted.Store(true)
	s.Process.Kill()
}

// Stop sends SIGTERM and returns the exit status.
func (s *Sidecar) Stop() int {
	s.endIsWanted.Store(true)
	return s.Process.Stop()
}

// Restart kills the sidecar, if it still runs, and starts another with the same options.
func (s *Sidecar) Restart() *Sidecar {
	s.world.t.Helper()
	s.Kill()
	return s.world.StartSidecarWith(s.options)
}

// WaitExit waits for the sidecar to end by itself, and returns the exit status.
func (s *Sidecar) WaitExit() (status int) {
	s.world.t.Helper()
	s.endIsWanted.Store(true)
	s.world.Eventually("the sidecar exits", func() error {
		var exited bool
		status, exited = s.Exited()
		return Expect(exited, "it still runs")
	})
	return status
}

// WaitLog waits for text to appear in the sidecar's log.
func (s *Sidecar) WaitLog(text string) {
	s.world.t.Helper()
	s.world.Eventually(fmt.Sprintf("the sidecar logs %q", text), func() error {
		return Expect(strings.Contains(s.Logs(), text), "it has not")
	})
}

// Get waits for a path of the HTTP endpoint, such as /metrics, to answer 200, and returns the body.
func (s *Sidecar) Get(path string) (body string) {
	s.world.t.Helper()
	if s.Address == "" {
		s.world.t.Fatalf("the sidecar was started without SidecarOptions.HTTP")
	}
	s.world.Eventually("the sidecar serves "+path, func() (err error) {
		body, err = Get("http://" + s.Address + path)
		return err
	})
	return body
}

// Get returns the body of an HTTP answer whatever its status, and an error unless that is 200.
func Get(url string) (string, error) {
	return process.Get(context.Background(), &http.Client{Timeout: Timeout}, url)
}

// Lease names the Lease of the world's driver, which need not exist.
func (w *World) Lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: SystemNamespace, Name: strings.ReplaceAll(w.DriverName, ".", "-")}}
}

// DeleteLease spares the next sidecar the wait for a dead one's term to end.
func (w *World) DeleteLease() {
	w.t.Helper()
	w.Must(client.IgnoreNotFound(w.Cluster.Client.Delete(w.context(), w.Lease())))
}

// crashed reports a sidecar that exited unexpectedly.
func (w *World) crashed() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.sidecars {
		if state := s.State(); state != nil && !s.endIsWanted.Load() {
			return fmt.Errorf("sidecar %d exited unexpectedly (%s)", s.PID(), state)
		}
	}
	return nil
}
