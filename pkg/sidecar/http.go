package sidecar

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/volume-ledger/volume-ledger/pkg/election"
	"github.com/volume-ledger/volume-ledger/pkg/options"
)

// serveHTTP starts the server, which a standby needs too: its liveness probe goes there.
func serveHTTP(ctx context.Context, opts options.HTTP, elector *election.Elector) (stop func(), err error) {
	if opts.Endpoint == "" {
		return func() {}, nil
	}
	mux := http.NewServeMux()
	mux.Handle(opts.MetricsPath, promhttp.InstrumentMetricHandler(ctrlmetrics.Registry, promhttp.HandlerFor(ctrlmetrics.Registry, promhttp.HandlerOpts{})))
	if elector != nil {
		mux.Handle("/healthz/leader-election", elector.Health())
	}
	if opts.Pprof {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}

	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", opts.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s; give --http-endpoint a free address: %w", opts.Endpoint, err)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			klog.ErrorS(err, "The HTTP server has stopped")
		}
	}()
	klog.InfoS("Serving HTTP", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
