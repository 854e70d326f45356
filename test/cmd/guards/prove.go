package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// patience bounds each wait of an end-to-end test, since some notice only by waiting in vain.
	patience = "HARNESS_TIMEOUT=15s"
	// unadorned leaves out the symbols, which take long to link.
	unadorned = "-ldflags=-s -w"
)

// guard is a check in the product, and the edit that takes it out.
type guard struct {
	name string
	// file is relative to the root of the module, and must hold text exactly once.
	file, text, without string
	tests               tests
}

// tests are those that must notice.
type tests struct {
	suite
	// run is a pattern for go test -run.
	run string
}

// suite is a package of tests.
type suite struct {
	pkg string
	// endToEnd tests run the sidecar as a program, so that is what gets the edit.
	endToEnd bool
}

// remove returns the guard's file without the guard.
func (g guard) remove(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, g.file))
	if err != nil {
		return nil, err
	}
	if n := bytes.Count(source, []byte(g.text)); n != 1 {
		return nil, fmt.Errorf("the edit no longer applies: %s has %q %d times; mend its row in test/cmd/guards", g.file, g.text, n)
	}
	return bytes.Replace(source, []byte(g.text), []byte(g.without), 1), nil
}

type bench struct {
	root, scratch string
	// baselines run a suite's named tests, once, with every guard in place. For an
	// end-to-end suite they return its program, which no edit changes.
	baselines map[suite]func() (program string, _ error)
}

func newBench(ctx context.Context, root, scratch string, guards []guard) bench {
	b := bench{root, scratch, map[suite]func() (string, error){}}
	patterns := map[suite][]string{}
	for _, g := range guards {
		if !slices.Contains(patterns[g.tests.suite], g.tests.run) {
			patterns[g.tests.suite] = append(patterns[g.tests.suite], g.tests.run)
		}
	}
	for s, runs := range patterns {
		b.baselines[s] = sync.OnceValues(func() (string, error) { return b.baseline(ctx, tests{s, strings.Join(runs, "|")}) })
	}
	return b
}

func (b bench) baseline(ctx context.Context, t tests) (program string, _ error) {
	dir, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return "", err
	}
	if t.endToEnd {
		program = filepath.Join(dir, "tests")
		if output, err := b.command(ctx, "test", "-c", "-vet=off", unadorned, "-o", program, t.pkg).CombinedOutput(); err != nil {
			return "", fmt.Errorf("building the tests: %w\n%s", err, output)
		}
	}
	failure, err := b.test(ctx, dir, program, t, nil)
	if failure != "" {
		return "", fmt.Errorf("a test fails with the guard in place: %s", failure)
	}
	return program, err
}

// prove returns the failure, without the guard, of a test that passes with it.
func (b bench) prove(ctx context.Context, g guard) (string, error) {
	edited, err := g.remove(b.root)
	if err != nil {
		return "", err
	}
	program, err := b.baselines[g.tests.suite]()
	if err != nil {
		return "", err
	}
	original, err := filepath.Abs(filepath.Join(b.root, g.file))
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	replacement := filepath.Join(dir, "edited.go")
	if err := os.WriteFile(replacement, edited, 0o600); err != nil {
		return "", err
	}
	failure, err := b.test(ctx, dir, program, g.tests, map[string]string{original: replacement})
	if err == nil && failure == "" {
		err = errors.New("the tests pass without it; add a case that fails")
	}
	return failure, err
}

// test returns the first failure with some files replaced. A build that fails,
// or tests that are skipped, prove nothing and are errors.
func (b bench) test(ctx context.Context, dir, program string, t tests, replace map[string]string) (string, error) {
	overlay := filepath.Join(dir, "overlay.json")
	content, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err == nil {
		err = os.WriteFile(overlay, content, 0o600)
	}
	if err != nil {
		return "", err
	}

	var events []byte
	if t.endToEnd {
		sidecar := filepath.Join(dir, "ledger-provisioner")
		if output, err := b.command(ctx, "build", unadorned, "-overlay", overlay, "-o", sidecar, "./cmd/ledger-provisioner").CombinedOutput(); err != nil {
			return "", fmt.Errorf("building the sidecar: %w\n%s", err, output)
		}
		events, err = b.runAgainst(ctx, sidecar, program, t)
	} else {
		events, err = b.command(ctx, "test", "-json", "-count=1", "-failfast", "-vet=off", "-run", t.run, "-overlay", overlay, t.pkg).CombinedOutput()
	}
	failure, passed, text := readEvents(events)
	switch {
	case failure != "":
		return failure, nil
	case err != nil:
		return "", fmt.Errorf("running the tests: %w\n%s", err, text)
	case !passed:
		return "", fmt.Errorf("no test of %s ran for %q", t.pkg, t.run)
	default:
		return "", nil
	}
}

// runAgainst runs a program of end-to-end tests as go test -json would.
func (b bench) runAgainst(ctx context.Context, sidecar, program string, t tests) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, "-test.v=test2json", "-test.failfast", "-test.parallel=6", "-test.timeout=10m", "-test.run="+t.run)
	cmd.Dir = filepath.Join(b.root, t.pkg)
	cmd.Env = append(cmd.Environ(), "LEDGER_PROVISIONER="+sidecar, patience)
	output, runErr := cmd.CombinedOutput()
	convert := b.command(ctx, "tool", "test2json")
	convert.Stdin = bytes.NewReader(output)
	events, err := convert.CombinedOutput()
	return events, errors.Join(runErr, err)
}

func (b bench) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = b.root
	return cmd
}

var complaint = regexp.MustCompile(`^\s+\w+\.go:\d+: (.{1,160})`)

// readEvents reads the output of go test -json. A failure is the test's name and
// first complaint, by which a reader can tell that it failed for the right reason.
func readEvents(output []byte) (failure string, passed bool, text string) {
	var printed strings.Builder
	complaints := map[string]string{}
	for line := range bytes.Lines(output) {
		var event struct{ Action, Test, Output string }
		if json.Unmarshal(line, &event) != nil {
			event.Output = string(line)
		}
		printed.WriteString(event.Output)
		if match := complaint.FindStringSubmatch(event.Output); match != nil && complaints[event.Test] == "" {
			complaints[event.Test] = ": " + match[1]
		}
		passed = passed || event.Action == "pass" && event.Test != ""
		if event.Action == "fail" && event.Test != "" && failure == "" {
			failure = event.Test + complaints[event.Test]
		}
	}
	return failure, passed, printed.String()
}
