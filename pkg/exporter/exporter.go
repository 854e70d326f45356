// Package exporter turns the ledger into Prometheus metrics. It only reads, and
// it needs no sidecar: what a dead or replaced sidecar fails to report, it works
// out from claims and PersistentVolumes.
//
// Invariant: the ledger's metrics are served only while the exporter is in sync with the
// API server. Otherwise it reports that it is not, and serves no zeros in their place.
package exporter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	storagev1client "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	ledgerclient "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/paging"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const (
	headerTimeout = 10 * time.Second
	// A list is read one page at a time, and the client's default of five a second would make that slow.
	pagesPerSecond = 50
)

type exporter struct {
	drivers   []string
	intents   *mirror[*standing.Intent, standing.Intent]
	volumes   *mirror[*corev1.PersistentVolume, corev1.PersistentVolume]
	claims    *mirror[*corev1.PersistentVolumeClaim, standing.ClaimSummary]
	classes   *mirror[*storagev1.StorageClass, storagev1.StorageClass]
	pauses    *mirror[*ledgerv1.DeletionPause, ledgerv1.DeletionPause]
	deletions *mirror[*ledgerv1.VolumeDeletion, deletion]

	// mu lets only one scrape at a time update noticed.
	mu      sync.Mutex
	noticed map[types.UID]time.Time
}

// follower is any of the mirrors.
type follower interface {
	run(context.Context)
	err() error
}

func (e *exporter) mirrors() []follower {
	return []follower{e.intents, e.volumes, e.claims, e.classes, e.pauses, e.deletions}
}

// Options configures an exporter.
type Options struct {
	// Drivers are those that the ledger is expected to cover, besides any that has an intent.
	Drivers []string
	// MaxSilence is how long figures are served with no word from the API server. It is at least LeastMaxSilence.
	MaxSilence time.Duration
}

// LeastMaxSilence allows watches of one second, the shortest that the API server can be asked for.
const LeastMaxSilence = 2 * time.Second

// Run serves /metrics, /healthz and /readyz until ctx ends.
func Run(ctx context.Context, config *rest.Config, listener net.Listener, options Options) error {
	e, err := newExporter(config, options)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: e.handler(), ReadHeaderTimeout: headerTimeout}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, m := range e.mirrors() {
		running.Go(func() { m.run(ctx) })
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve metrics: %w", err)
	}
	return nil
}

func newExporter(config *rest.Config, options Options) (*exporter, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = pagesPerSecond, pagesPerSecond
	config.Wrap(paging.Bound)
	ledger, err := ledgerclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("build the client for intents: %w", err)
	}
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("build the client for volumes and claims: %w", err)
	}
	storage, err := storagev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("build the client for classes: %w", err)
	}
	return &exporter{
		drivers:   options.Drivers,
		intents:   newMirror(ledgerv1.Plural, ledger.VolumeProvisioningIntents(), trimIntent, options.MaxSilence),
		volumes:   newMirror("persistentvolumes", core.PersistentVolumes(), trimVolume, options.MaxSilence),
		claims:    newMirror("persistentvolumeclaims", core.PersistentVolumeClaims(corev1.NamespaceAll), standing.SummarizeClaim, options.MaxSilence),
		classes:   newMirror("storageclasses", storage.StorageClasses(), trimClass, options.MaxSilence),
		pauses:    newMirror(ledgerv1.PausePlural, ledger.DeletionPauses(), trimPause, options.MaxSilence),
		deletions: newMirror(ledgerv1.DeletionPlural, ledger.VolumeDeletions(), trimDeletion, options.MaxSilence),
	}, nil
}

func (e *exporter) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	// The mirrors recover by themselves and a restart would not help, so liveness ignores them.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for _, m := range e.mirrors() {
			err = errors.Join(err, m.err())
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// Describe implements prometheus.Collector.
func (e *exporter) Describe(descs chan<- *prometheus.Desc) {
	for _, gauge := range Gauges() {
		descs <- gauge.desc
	}
}

// Collect implements prometheus.Collector.
func (e *exporter) Collect(metrics chan<- prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()

	synced := true
	v := view{drivers: e.drivers, noticed: e.noticed, deletions: e.deletions.snapshot(&synced), Snapshot: standing.Snapshot{
		Now: time.Now(), Intents: e.intents.snapshot(&synced), PVs: e.volumes.snapshot(&synced), Claims: e.claims.snapshot(&synced),
		Classes: e.classes.snapshot(&synced), Pauses: e.pauses.snapshot(&synced),
	}}
	if !synced {
		metrics <- syncedGauge.sample(0)
		return
	}
	c := count(v)
	e.noticed = c.noticed
	metrics <- syncedGauge.sample(1)
	c.collect(metrics)
}
