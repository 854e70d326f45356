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

// environment is the control plane, driver and sidecar that the demo and the sandbox both use.
type environment struct {
	*harness.World
	t       harness.T
	began   time.Time
	class   *storagev1.StorageClass
	sidecar *harness.Sidecar
}

// setUp keeps the control plane's files in dir, or in a temporary folder if that is empty.
func setUp(t harness.T, dir string) *environment {
	e := &environment{t: t, began: time.Now()}
	e.say("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
	cluster := harness.StartCluster(t, harness.Options{NoChart: true, ControlPlane: controlplane.Options{Dir: dir}})
	e.say("Installing the chart with helm.")
	cluster.InstallChart(t)

	e.say("Starting the sidecar, and a CSI driver whose volumes are folders.")
	e.World = cluster.NewNamedWorld(t, "demo")
	e.StartDriver(sampledriver.Config{Name: "sample.volumeledger.io"})
	e.class = e.Class("standard").Annotate("storageclass.kubernetes.io/is-default-class", "true").Create()
	e.sidecar = e.StartSidecarWith(harness.SidecarOptions{StockTiming: true, Flags: []string{"--orphan-grace-period=" + gracePeriod.String()}})
	return e
}

func (e *environment) say(format string, args ...any) {
	fmt.Printf("[%4.1fs] %s\n", time.Since(e.began).Seconds(), fmt.Sprintf(format, args...))
}

func (e *environment) check(err error) {
	if err != nil {
		e.t.Fatalf("%v", err)
	}
}

func show(command, output string) {
	fmt.Printf("\n  $ %s\n", command)
	for line := range strings.Lines(output) {
		fmt.Print("  ", line)
	}
}

// run runs kubectl or the plugin, and prints the command and its output.
func (e *environment) run(args ...string) {
	program, rest := "kubectl", args
	if args[0] == "volumeledger" {
		program, rest = "kubectl-volumeledger", args[1:]
	}
	cmd, err := e.Cluster.Command(e.t.Context(), program, append([]string{"--namespace", e.Namespace}, rest...)...)
	e.check(err)
	output, err := cmd.CombinedOutput()
	show("kubectl "+strings.Join(args, " "), string(output)+"\n")
	e.check(err)
}

// showState prints the intents and the driver's folders, and returns both.
func (e *environment) showState() (table string, folders []string) {
	table = e.Kubectl("get", "volumeintents")
	show("kubectl get volumeintents", table)

	entries, err := os.ReadDir(e.Driver.VolumesDir())
	e.check(err)
	for _, entry := range entries {
		folders = append(folders, entry.Name())
	}
	show("ls volumes", strings.Join(folders, "  ")+"\n")
	fmt.Println()
	return table, folders
}
