// Command ledger-provisioner is a CSI provisioner sidecar that records each
// volume before it creates it. It takes the flags of csi-provisioner.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/gcpercent"
	"github.com/volume-ledger/volume-ledger/pkg/options"
	"github.com/volume-ledger/volume-ledger/pkg/sidecar"
)

func main() {
	gcpercent.SetDefault()
	opts, err := options.Parse(os.Args[1:], os.Getenv, os.Stdout)
	if err == nil {
		err = opts.ApplyLogging()
	}
	if err != nil {
		exit := &options.ExitError{Code: 1, Err: err}
		errors.As(err, &exit)
		if exit.Err != nil {
			fmt.Fprintln(os.Stderr, exit.Err)
		}
		os.Exit(exit.Code)
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := sidecar.Run(ctx, opts); err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "Exiting after a fatal error")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	klog.Flush()
}
