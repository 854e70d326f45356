// Package process runs the long-lived programs of tests and demos.
//
// Invariant: no child outlives the program that started it, even if that
// program is killed, and signals go to one process ID only.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	stopGrace    = 30 * time.Second
	pollInterval = 25 * time.Millisecond
)

// Spec says what to run.
type Spec struct {
	Path string
	Args []string
	// Env has KEY=value entries that are laid over the parent's environment.
	Env []string
	// Log is the file that both output streams are appended to.
	Log string
}

// Process is one run of a program.
type Process struct {
	spec Spec
	cmd  *exec.Cmd
	// logStart is where this run's output begins in a log that earlier runs share.
	logStart int64
	done     chan struct{}
}

// Start runs the program in the background.
func Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", spec.Path, err)
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return nil, fmt.Errorf("measure the log of %s: %w", spec.Path, err)
	}

	cmd := exec.Command(spec.Path, spec.Args...)
	// The parent's collector may be tuned for compiling. Memory and speed are measured as a pod would have them.
	cmd.Env = slices.Concat(os.Environ(), []string{"GOGC=", "GOMEMLIMIT="}, spec.Env)
	cmd.Stdout, cmd.Stderr = log, log
	// A group of its own keeps Ctrl-C from the child, so the parent decides the order of shutdown.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p := &Process{spec: spec, cmd: cmd, logStart: info.Size(), done: make(chan struct{})}

	started := make(chan error)
	go func() {
		// The death signal follows the thread that forked, not the process, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is read from ProcessState.
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Path, err)
	}
	return p, nil
}

// Name is the program's file name.
func (p *Process) Name() string { return filepath.Base(p.spec.Path) }

// PID is the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the process has ended, and its status: -1 if a signal ended it.
func (p *Process) Exited() (status int, exited bool) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), true
	default:
		return 0, false
	}
}

// State describes the ended process, its CPU time and peak memory included. It is nil until then.
func (p *Process) State() *os.ProcessState {
	if _, exited := p.Exited(); !exited {
		return nil
	}
	return p.cmd.ProcessState
}

// PeakMiB is the most memory that the process, which must still run, has had resident.
func (p *Process) PeakMiB() (float64, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGTERM and returns the exit status. A process that lingers is killed.
func (p *Process) Stop() int {
	p.signal(syscall.SIGTERM)
	p.Resume()
	select {
	case <-p.done:
	case <-time.After(stopGrace):
		p.Kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// Pause freezes the process.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(s syscall.Signal) {
	_ = p.cmd.Process.Signal(s) // Signalling our own child fails only if it has ended.
}

// WaitReady polls until ready returns nil. It gives up at once if the process ends.
func (p *Process) WaitReady(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s ended before it was ready (%s):\n%s", p.Name(), p.cmd.ProcessState, p.Tail(20))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.Name(), errors.Join(ctx.Err(), err), p.Tail(20))
		case <-time.After(pollInterval):
		}
	}
}

// Logs is all that the log has gained since this run began.
func (p *Process) Logs() string {
	data, err := os.ReadFile(p.spec.Log)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(data[min(p.logStart, int64(len(data))):])
}

// Tail is the last n lines of Logs.
func (p *Process) Tail(n int) string {
	lines := strings.Split(strings.TrimRight(p.Logs(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
