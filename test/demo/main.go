// Command demo shows a leaked volume being cleaned up, on a local control plane.
// It checks each step, and exits non-zero if the story does not end as told.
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
	sandbox := flag.Bool("sandbox", false, "tell no story, and keep the set-up running until Ctrl-C")
	flag.Parse()
	play := tellStory
	if *sandbox {
		play = runSandbox
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// With this signal caught, `make demo | head` still gets to clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := harness.Run(ctx, os.Stderr, play)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}
