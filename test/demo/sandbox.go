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
	release, err := claimFolder(dir)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(release)

	s := setUp(t, dir)
	s.say(`Creating a first claim, "example".`)
	example, _ := s.Claim("example", s.class).Bind()
	s.WaitIntent(example, ledgerv1.PhaseBound)
	s.check(setNamespace(s.Cluster.Kubeconfig(), s.Namespace))
	fmt.Printf(instructions, s.Cluster.Kubeconfig(), filepath.Join(root, ".bin"),
		s.class.Name, s.Driver.VolumesDir(), s.sidecar.PID(), restartDelay, s.Dir)

	interrupted := t.Context().Done()
	for {
		select {
		case <-interrupted:
			return
		case <-s.sidecar.Done():
			s.say("The sidecar ended (%s).", s.sidecar.State())
		}
		select {
		case <-interrupted:
			return
		case <-time.After(restartDelay):
			s.sidecar = s.sidecar.Restart()
			s.say("The sidecar is back, as process %d.", s.sidecar.PID())
		}
	}
}

// claimFolder empties the sandbox's folder, unless a running sandbox has it. Release removes it.
func claimFolder(dir string) (release func(), err error) {
	// The lock is on the parent, since the folder itself comes and goes.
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
