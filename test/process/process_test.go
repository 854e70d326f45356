package process_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/volume-ledger/volume-ledger/test/process"
)

func start(t *testing.T, env []string, path string, args ...string) *process.Process {
	t.Helper()
	p, err := process.Start(process.Spec{Path: path, Args: args, Env: env, Log: filepath.Join(t.TempDir(), "log")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func waitForLine(t *testing.T, p *process.Process) string {
	t.Helper()
	err := p.WaitReady(t.Context(), func(context.Context) error {
		if !strings.Contains(p.Logs(), "\n") {
			return errors.New("no output")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return p.Tail(1)
}

func TestChildDiesWithItsKilledParent(t *testing.T) {
	if os.Getenv("PLAY_PARENT") != "" {
		child := start(t, nil, "sleep", "600")
		fmt.Println(child.PID())
		<-child.Done()
		return
	}
	parent := start(t, []string{"PLAY_PARENT=1", "TMPDIR=" + t.TempDir()}, os.Args[0], "-test.run=^"+t.Name()+"$")
	child, err := strconv.Atoi(waitForLine(t, parent))
	if err != nil {
		t.Fatal(err)
	}
	parent.Kill()
	err = wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		// A dead process has no command line, whether or not it has been reaped.
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", child))
		return len(command) == 0, nil
	})
	if err != nil {
		t.Errorf("process %d outlived its parent", child)
	}
}

func TestStopReachesAPausedProcess(t *testing.T) {
	p := start(t, nil, "sh", "-c", "trap 'exit 7' TERM; echo up; while :; do sleep 0.05; done")
	waitForLine(t, p)
	p.Pause()
	if status := p.Stop(); status != 7 {
		t.Errorf("exit status %d, want 7", status)
	}
}

func TestEarlyExitIsReportedWithTheLog(t *testing.T) {
	p := start(t, nil, "sh", "-c", "echo bad flag >&2; exit 2")
	err := p.WaitReady(t.Context(), func(context.Context) error { return errors.New("never") })
	if err == nil || !strings.Contains(err.Error(), "bad flag") || !strings.Contains(err.Error(), "exit status 2") {
		t.Errorf("got %v, want the log and the exit status", err)
	}
}
