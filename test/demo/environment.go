package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// gracePeriod is the one setting that differs from production, where it is a minute.
const gracePeriod = 5 * time.Second

// stage is the set-up that the story and the sandbox share, and the means to show it.
type stage struct {
	*harness.World
	t       harness.T
	began   time.Time
	class   *storagev1.StorageClass
	sidecar *harness.Sidecar
}

// setUp keeps the control plane's files in dir, or in a temporary folder if that is empty.
func setUp(t harness.T, dir string) *stage {
	s := &stage{t: t, began: time.Now()}
	s.say("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
	cluster := harness.StartCluster(t, harness.Options{NoChart: true, ControlPlane: controlplane.Options{Dir: dir}})
	s.say("Installing the chart with helm.")
	cluster.InstallChart(t)

	s.say("Starting the sidecar, and a CSI driver whose volumes are folders.")
	s.World = cluster.NewNamedWorld(t, "demo")
	s.StartDriver(sampledriver.Config{Name: "sample.volumeledger.io"})
	s.class = s.Class("standard").Annotate("storageclass.kubernetes.io/is-default-class", "true").Create()
	s.sidecar = s.StartSidecarWith(harness.SidecarOptions{StockTiming: true, Flags: []string{"--orphan-grace-period=" + gracePeriod.String()}})
	return s
}

func (s *stage) say(format string, args ...any) {
	fmt.Printf("[%4.1fs] %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
}

func (s *stage) check(err error) {
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

func show(command, output string) {
	fmt.Printf("\n  $ %s\n", command)
	for line := range strings.Lines(output) {
		fmt.Print("  ", line)
	}
}

// run shows a command of kubectl's or of the plugin's, and what it prints.
func (s *stage) run(args ...string) {
	program, rest := "kubectl", args
	if args[0] == "volumeledger" {
		program, rest = "kubectl-volumeledger", args[1:]
	}
	cmd, err := s.Cluster.Command(s.t.Context(), program, append([]string{"--namespace", s.Namespace}, rest...)...)
	s.check(err)
	output, err := cmd.CombinedOutput()
	show("kubectl "+strings.Join(args, " "), string(output)+"\n")
	s.check(err)
}

// showState prints kubectl's view of the ledger and the driver's folders, and returns both.
func (s *stage) showState() (table string, folders []string) {
	table = s.Kubectl("get", "volumeintents")
	show("kubectl get volumeintents", table)

	entries, err := os.ReadDir(s.Driver.VolumesDir())
	s.check(err)
	for _, entry := range entries {
		folders = append(folders, entry.Name())
	}
	show("ls volumes", strings.Join(folders, "  ")+"\n")
	fmt.Println()
	return table, folders
}
