package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

// restartDelay leaves time to delete a claim while the sidecar is down.
const restartDelay = 15 * time.Second

const instructions = `
The sandbox is running. In another terminal:

  export KUBECONFIG=%s
  export PATH=%s:$PATH
  kubectl get volumeintents,pvc

Claims get the default class, %s. There are no nodes, so pods do not run.
  volumes      %s
  sidecar      process %d; if you kill it, it returns after %s
  its logs     %s

Ctrl-C stops everything and removes the volumes.
`

func runSandbox(t harness.T) {
	root, err := toolbox.Root()
	if err != nil {
		t.Fatalf("%v", err)
	}
	dir := filepath.Join(root, ".sandbox")
	release, err := lockFolder(dir)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(release)

	e := setUp(t, dir)
	e.say(`Creating a first claim, "example".`)
	example, _ := e.Claim("example", e.class).Bind()
	e.WaitIntent(example, ledgerv1.PhaseBound)
	e.check(setNamespace(e.Cluster.Kubeconfig(), e.Namespace))
	fmt.Printf(instructions, e.Cluster.Kubeconfig(), filepath.Join(root, ".bin"),
		e.class.Name, e.Driver.VolumesDir(), e.sidecar.PID(), restartDelay, e.Dir)

	interrupted := t.Context().Done()
	for {
		select {
		case <-interrupted:
			return
		case <-e.sidecar.Done():
			e.say("The sidecar ended (%s).", e.sidecar.State())
		}
		select {
		case <-interrupted:
			return
		case <-time.After(restartDelay):
			e.sidecar = e.sidecar.Restart()
			e.say("The sidecar is back, as process %d.", e.sidecar.PID())
		}
	}
}

// lockFolder empties the sandbox's folder, unless another sandbox is using it. The returned function removes the folder.
func lockFolder(dir string) (release func(), err error) {
	// The lock is on the parent, because the folder itself is removed and made again.
	lock, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		return nil, fmt.Errorf("another sandbox is running in %s; use it, or stop it with Ctrl-C first: %w", dir, err)
	}
	return func() {
		_ = os.RemoveAll(dir) // The next sandbox tries again.
		lock.Close()
	}, os.RemoveAll(dir)
}

func setNamespace(kubeconfig, namespace string) error {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return err
	}
	config.Contexts[config.CurrentContext].Namespace = namespace
	return clientcmd.WriteToFile(*config, kubeconfig)
}
