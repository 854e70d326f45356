// Package controlplane runs real etcd, kube-apiserver and kube-controller-manager,
// and on request kube-scheduler, as child processes. There are no kubelets.
//
// Invariant: everything listens on loopback, keeps its files in one folder, and
// ends with the program that started it.
package controlplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

// Component is one of the control plane's programs.
type Component string

// The components, in the order in which they start.
const (
	Etcd              Component = "etcd"
	APIServer         Component = "kube-apiserver"
	ControllerManager Component = "kube-controller-manager"
	Scheduler         Component = "kube-scheduler"
)

const startTimeout = 3 * time.Minute

// Options configures Start. The zero value is a quick control plane with no scheduler.
type Options struct {
	// Dir receives data, credentials and logs, and is left in place.
	// If empty, a temporary folder is used, which Stop removes.
	Dir string
	// Scheduler adds the real kube-scheduler.
	Scheduler bool
	// Controllers replaces DefaultControllers.
	Controllers []string
	// Stock keeps the settings of a real cluster that tests change for speed, as benchmarks should. Otherwise the
	// components collect garbage less often, and the volume binder revisits each claim after 2 seconds instead of 15,
	// so that a claim which it saw before its class is not left waiting.
	Stock bool
	// Args are extra flags for a component. They win over ours.
	Args map[Component][]string
}

// ControlPlane is a running control plane.
type ControlPlane struct {
	options     Options
	dir         string
	credentials credentials
	etcdClient  string
	etcdPeer    string
	apiAddress  string
	client      kubernetes.Interface

	mu      sync.Mutex
	running map[Component]*process.Process
}

// Start returns once the API server is ready and the volume controllers are at work.
// The context bounds only the start.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	cp := &ControlPlane{options: options, running: map[Component]*process.Process{}}
	for _, component := range cp.components() {
		if _, err := toolbox.Path(string(component)); err != nil {
			return nil, err
		}
	}
	err := cp.prepare()
	if err == nil {
		err = cp.start(ctx, cp.components()...)
	}
	if err != nil {
		cp.Stop()
		return nil, fmt.Errorf("start the control plane: %w", err)
	}
	return cp, nil
}

func (cp *ControlPlane) prepare() (err error) {
	if cp.options.Dir == "" {
		cp.dir, err = os.MkdirTemp("", "ledger-")
	} else {
		cp.dir, err = filepath.Abs(cp.options.Dir)
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cp.LogDir(), 0o700); err != nil {
		return err
	}
	for _, address := range []*string{&cp.etcdClient, &cp.etcdPeer, &cp.apiAddress} {
		if *address, err = process.FreeAddress(); err != nil {
			return err
		}
	}
	if cp.credentials, err = newCredentials(cp.dir); err != nil {
		return err
	}
	if err := WriteKubeconfig(cp.Kubeconfig(), cp.Config()); err != nil {
		return err
	}
	cp.client, err = kubernetes.NewForConfig(cp.Config())
	return err
}

func (cp *ControlPlane) components() []Component {
	all := []Component{Etcd, APIServer, ControllerManager}
	if cp.options.Scheduler {
		all = append(all, Scheduler)
	}
	return all
}

func (cp *ControlPlane) start(ctx context.Context, components ...Component) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for _, component := range components {
		path, err := toolbox.Path(string(component))
		if err != nil {
			return err
		}
		args, ready := cp.argsAndReadiness(component)
		p, err := process.Start(process.Spec{
			Path: path,
			Env:  cp.env(),
			Args: append(args, cp.options.Args[component]...),
			Log:  filepath.Join(cp.LogDir(), string(component)+".log"),
		})
		if err != nil {
			return err
		}
		cp.mu.Lock()
		cp.running[component] = p
		cp.mu.Unlock()
		if err := p.WaitReady(ctx, ready); err != nil {
			return err
		}
	}
	return nil
}

// halt ends components, last first. Only etcd has state worth a clean shutdown.
func (cp *ControlPlane) halt(components ...Component) {
	for _, component := range slices.Backward(components) {
		switch p := cp.Process(component); {
		case p == nil:
		case component == Etcd:
			p.Stop()
		default:
			p.Kill()
		}
	}
}

// Stop ends every component.
func (cp *ControlPlane) Stop() {
	cp.halt(cp.components()...)
	if cp.options.Dir == "" {
		_ = os.RemoveAll(cp.dir) // A leftover temporary folder harms nothing.
	}
}

// Restart ends one component, if it still runs, and starts it again on the same port.
// For an outage, kill its Process first and call Restart later.
func (cp *ControlPlane) Restart(ctx context.Context, component Component) error {
	cp.halt(component)
	return cp.start(ctx, component)
}

// Process is a component's latest run, or nil if it never ran.
func (cp *ControlPlane) Process(component Component) *process.Process {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return cp.running[component]
}

// Dir contains all of the control plane's files.
func (cp *ControlPlane) Dir() string { return cp.dir }

// LogDir has one log for each component.
func (cp *ControlPlane) LogDir() string { return filepath.Join(cp.dir, "logs") }

// EtcdURL is where etcd serves its clients.
func (cp *ControlPlane) EtcdURL() string { return "http://" + cp.etcdClient }

// Kubeconfig is the path of the administrator's kubeconfig.
func (cp *ControlPlane) Kubeconfig() string { return filepath.Join(cp.dir, "kubeconfig") }

// Config is a fresh copy of the administrator's client configuration, with no rate limit.
func (cp *ControlPlane) Config() *rest.Config {
	return &rest.Config{
		Host:            "https://" + cp.apiAddress,
		BearerToken:     cp.credentials.adminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: cp.credentials.certificate},
		QPS:             -1,
	}
}

// Clientset acts as the administrator.
func (cp *ControlPlane) Clientset() kubernetes.Interface { return cp.client }
