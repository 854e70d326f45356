// Command guards shows that the tests can fail. It removes each guard in turn,
// and fails unless the tests named for that guard notice.
//
// The edits reach the compiler as an overlay, so the work tree is never changed.
// Run it from the root of the module.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// atOnce is how many guards are out at a time, each in a build of its own. One
// compiles while the other's test waits; more would make tests fail for the load.
const atOnce = 2

func main() {
	only := flag.String("run", "", "remove only the guards whose names match this regular expression")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, ".", allGuards, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "guards:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, root string, guards []guard, only string) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("reading -run: %w", err)
	}
	guards = slices.DeleteFunc(slices.Clone(guards), func(g guard) bool { return !pattern.MatchString(g.name) })
	if len(guards) == 0 {
		return fmt.Errorf("no guard matches %q", only)
	}
	scratch, err := os.MkdirTemp("", "guards")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	b := newBench(ctx, root, scratch, guards)
	var (
		group          errgroup.Group
		mu             sync.Mutex
		done, unproven int
	)
	group.SetLimit(atOnce)
	for _, g := range guards {
		group.Go(func() error {
			failure, err := b.prove(ctx, g)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			verdict := "ok    " + g.name + ": " + failure
			if err != nil {
				verdict = "FAIL  " + g.name + ": " + err.Error()
				unproven++
			}
			_, err = fmt.Fprintf(out, "%3d/%d %s\n", done, len(guards), verdict)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if unproven > 0 {
		return fmt.Errorf("%d of %d %w", unproven, len(guards), errUnproven)
	}
	return nil
}

var errUnproven = errors.New("guards are not proven")
