// Command demo shows, on a local control plane, how a leaked volume is cleaned up and how a
// deleted claim is undone. It checks each step, and exits non-zero if one goes wrong.
// With --sandbox it runs the same set-up until interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func main() {
	sandbox := flag.Bool("sandbox", false, "skip the demo, and keep the set-up running until Ctrl-C")
	flag.Parse()
	run := runDemo
	if *sandbox {
		run = runSandbox
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Catching this signal lets the demo clean up after `make demo | head`.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := harness.Run(ctx, os.Stderr, run)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}
