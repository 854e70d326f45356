package options

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/klog/v2"
)

// Logging is set up once for a whole process, so each case gets its own.
const childLine = "OPTIONS_TEST_COMMAND_LINE"

func TestMain(m *testing.M) {
	line := os.Getenv(childLine)
	if line == "" {
		m.Run()
		return
	}
	o, err := run(line, io.Discard, "")
	if err == nil {
		err = o.ApplyLogging()
	}
	if err != nil {
		panic(err)
	}
	if os.Getenv(childIsHostile) != "" {
		logHostileText()
	}
	klog.Background().V(3).Info("Shown")
	klog.Background().V(4).Info("Hidden")
	klog.Flush()
}

func TestApplyLogging(t *testing.T) {
	for line, wantJSON := range map[string]bool{
		"-v=3": false, "-v3": false, "-v 3": false, "--vmodule=logging_test=3": false,
		"--v=3 --logging-format=json": true,
	} {
		var log strings.Builder
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), childLine+"=--logtostderr=false "+line), &log
		err := child.Run()
		entries := strings.Split(strings.TrimSpace(log.String()), "\n")
		if err != nil || len(entries) != 2 || !strings.Contains(entries[0], "--logtostderr is retired") || !strings.Contains(entries[1], "Shown") {
			t.Errorf("%s: got %v, and the log:\n%s", line, err, log.String())
		}
		if json.Valid([]byte(entries[0])) != wantJSON {
			t.Errorf("%s: wrong format: %s", line, entries[0])
		}
	}
}
