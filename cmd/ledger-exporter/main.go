// Command ledger-exporter serves the state of the ledger as Prometheus metrics.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/exportercmd"
	"github.com/volume-ledger/volume-ledger/pkg/gcpercent"
)

func main() {
	gcpercent.SetDefault()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := exportercmd.New().ExecuteContext(ctx)
	stop()
	klog.Flush()
	if err != nil {
		os.Exit(1)
	}
}
