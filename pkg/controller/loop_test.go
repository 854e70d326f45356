package controller

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// A loop that ran first could remove a PV, and with it the only sign that another provisioner has run.
func TestNoLoopRunsBeforeTheStartUpScan(t *testing.T) {
	// A manager with no informers makes no request, so its server need not exist.
	mgr, err := manager.New(&rest.Config{Host: "127.0.0.1:0"}, manager.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)}, // For go test -count.
	})
	if err != nil {
		t.Fatal(err)
	}
	var scanned, ranAfterScan atomic.Bool
	env := &Env{Observer: &observe.Observer{Sidecar: func() standing.Sidecar {
		scanned.Store(true)
		return standing.Sidecar{}
	}}}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	reconciler := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		ranAfterScan.Store(scanned.Load())
		stop()
		return reconcile.Result{}, nil
	})
	oneRequest := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(Named("pv"))
		return nil
	})
	if err := env.Add(mgr, Loop{Name: "test", Workers: 1, Owner: InNamespace}, reconciler, oneRequest); err != nil {
		t.Fatal(err)
	}

	if err := mgr.Start(ctx); err != nil {
		t.Fatal(err)
	}
	if !ranAfterScan.Load() {
		t.Error("the loop ran before the scan, or not at all")
	}
}
