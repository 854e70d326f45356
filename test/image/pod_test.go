package image_test

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
)

// pod is one program of the image, running in a sandbox until its test ends.
type pod struct {
	container
	name    string
	world   world
	spec    corev1.PodSpec
	sandbox *sandbox
	service *service
	// account is the machine's folder that has the token.
	account string
	token   token
	log     string
	cmd     *exec.Cmd
	ended   chan struct{}
}

func (w world) startPod(img image, name string, spec corev1.PodSpec) *pod {
	w.t.Helper()
	c, err := containerOf(spec, img.config)
	w.Must(err)
	p := &pod{container: c, name: name, world: w, spec: spec, account: w.t.TempDir(), log: filepath.Join(w.Dir, name+".log"), ended: make(chan struct{})}
	p.folders[accountPath] = p.account
	p.project()

	p.sandbox, err = newSandbox(name)
	w.Must(err)
	w.t.Cleanup(p.sandbox.close)
	w.Must(p.sandbox.mountRoot(img.root, p.folders))
	p.service, err = p.sandbox.serveAPI(strings.TrimPrefix(w.Cluster.Config().Host, "https://"))
	w.Must(err)
	w.t.Cleanup(func() { p.service.listener.Close() })

	w.Must(p.exec(img.root))
	w.t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // It may have ended.
		<-p.ended
		if w.t.Failed() {
			w.t.Logf("--- pod %s (%s)\n%s", name, p.cmd.ProcessState, p.logs())
		}
	})
	w.Must(checkConfined(p.cmd.Process.Pid, p.user))
	return p
}

func (p *pod) exec(root string) error {
	log, err := os.Create(p.log)
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd = &exec.Cmd{
		Path: p.argv[0], Args: p.argv, Env: p.env, Dir: "/", Stdout: log, Stderr: log,
		// As process 1, the program gets only the signals that it has asked for.
		SysProcAttr: &syscall.SysProcAttr{Chroot: root, Credential: &p.user, Cloneflags: syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL},
	}
	if err := p.sandbox.do(p.cmd.Start); err != nil {
		return err
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // The outcome is read from ProcessState.
	}()
	return nil
}

func (p *pod) logs() string {
	content, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

func (p *pod) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// eventually is the world's, cut short by the end of the program.
func (p *pod) eventually(what string, check func() error) {
	p.world.t.Helper()
	p.world.Eventually(p.name+" "+what, func() error {
		p.world.Want(p.running(), "%s exited unexpectedly", p.name)
		return check()
	})
}

// terminate sends SIGTERM to a program that must still be running, and wants a clean exit.
func (p *pod) terminate() {
	w := p.world
	w.t.Helper()
	w.Must(p.cmd.Process.Signal(syscall.SIGTERM))
	w.Eventually(p.name+" exits", func() error { return harness.Expect(!p.running(), "it still runs") })
	w.Want(p.cmd.ProcessState.Success(), "%s ended with %s", p.name, p.cmd.ProcessState)
}

// waitServes waits until a path answers 200 with the text in its body.
func (p *pod) waitServes(port intstr.IntOrString, path, text string) {
	p.world.t.Helper()
	url := "http://" + net.JoinHostPort(podIP, portOf(p.spec.Containers[0], port)) + path
	p.eventually("serves "+url, func() error {
		body, err := process.Get(p.world.t.Context(), p.sandbox.httpClient(), url)
		return errors.Join(err, harness.Expect(strings.Contains(body, text), "want %q, got: %s", text, body))
	})
}

// waitProbes waits until each of the pod's probes, of which it must have one, succeeds.
func (p *pod) waitProbes() {
	p.world.t.Helper()
	c, probed := p.spec.Containers[0], false
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if probe != nil {
			p.waitServes(probe.HTTPGet.Port, probe.HTTPGet.Path, "")
			probed = true
		}
	}
	p.world.Want(probed, "%s has no probe", p.name)
}
