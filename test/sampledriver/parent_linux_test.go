package sampledriver

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestTheDriverDiesWithItsParent(t *testing.T) {
	if os.Getenv(parentOf) != "" {
		// The driver inherits standard output, and so keeps the pipe open while it lives.
		must(Start(t.Context(), Options{Binary: binary, Log: os.Stdout}))
		fmt.Println("started")
		must(io.ReadAll(os.Stdin))
		return
	}

	output, input, err := os.Pipe()
	check(err)
	defer output.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdout = append(os.Environ(), parentOf+"="+binary, "TMPDIR="+filepath.Dir(binary)), input
	defer must(parent.StdinPipe()).Close()
	check(parent.Start())
	check(input.Close())
	check(output.SetReadDeadline(time.Now().Add(time.Minute)))
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
		t.Fatalf("the parent said %q, %v", line, err)
	}

	check(parent.Process.Kill())
	_ = parent.Wait()
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the driver outlived its parent: %v", err)
	}
}
