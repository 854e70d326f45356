package sidecar

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/controller/audit"
	"github.com/volume-ledger/volume-ledger/pkg/controller/bound"
	"github.com/volume-ledger/volume-ledger/pkg/controller/capacity"
	"github.com/volume-ledger/volume-ledger/pkg/controller/claim"
	"github.com/volume-ledger/volume-ledger/pkg/controller/deletion"
	"github.com/volume-ledger/volume-ledger/pkg/controller/intent"
	"github.com/volume-ledger/volume-ledger/pkg/controller/leftover"
	"github.com/volume-ledger/volume-ledger/pkg/controller/placement"
	"github.com/volume-ledger/volume-ledger/pkg/controller/source"
	"github.com/volume-ledger/volume-ledger/pkg/controller/volume"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/metrics"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// revisitPeriod bounds the wait after a change that no watch reports. A revisit
// that finds nothing to do makes no request.
const revisitPeriod = 15 * time.Minute

// lead runs the loops. otherProvisionerUntil is when another provisioner last had the lease.
func (s *sidecar) lead(ctx context.Context, otherProvisionerUntil time.Time) error {
	tracker := observe.NewTracker()
	mgr, err := s.newManager(tracker)
	if err != nil {
		return err
	}
	env, err := s.newEnv(ctx, mgr, tracker, otherProvisionerUntil)
	if err != nil {
		return err
	}
	if err := s.addOptionalLoops(ctx, mgr, env); err != nil {
		return err
	}
	err = errors.Join(
		claim.Setup(mgr, env),
		intent.Setup(mgr, env),
		bound.Setup(mgr, env),
		deletion.Setup(mgr, env),
		volume.Setup(mgr, env),
		source.Setup(mgr, env, s.opts.CloningProtectionThreads),
		// The manager runs this, like the loops, once every cache has synced.
		mgr.Add(manager.RunnableFunc(func(context.Context) error {
			env.Observer.Sidecar()
			klog.InfoS("Started provisioning", "driver", s.settings.Driver.Name)
			return nil
		})),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (s *sidecar) newManager(tracker *observe.Tracker) (manager.Manager, error) {
	return manager.New(s.api.unlimited, manager.Options{
		Scheme:         s.api.scheme,
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return s.api.mapper, nil },
		Metrics:        metricsserver.Options{BindAddress: "0"},
		// The first list of a very large cluster takes as long as it takes.
		Controller: config.Controller{CacheSyncTimeout: time.Hour},
		Cache: cache.Options{
			SyncPeriod:  new(revisitPeriod),
			NewInformer: cluster.FilteredInformers(cluster.FilterFor(s.settings.Scope(), func(pv *corev1.PersistentVolume) bool { return len(tracker.PV(pv)) > 0 })),
			ByObject: map[client.Object]cache.ByObject{
				&standing.Intent{}: {Field: fields.OneTermEqualSelector(v1alpha1.FieldDriver, s.settings.Driver.Name)},
			},
		},
	})
}

func (s *sidecar) newEnv(ctx context.Context, mgr manager.Manager, tracker *observe.Tracker, otherProvisionerUntil time.Time) (*controller.Env, error) {
	o, name, now := s.opts, s.settings.Driver.Name, clock.Now()
	reader, err := cluster.NewReader(ctx, mgr.GetCache(), s.api.core, s.settings.Scope())
	if err != nil {
		return nil, err
	}
	intents, err := ledger.New(ctx, mgr.GetCache(), s.api.ledger, name, s.clusterID)
	if err != nil {
		return nil, err
	}
	env := &controller.Env{
		Scope:      s.settings.Scope(),
		Client:     s.api.core,
		Cluster:    reader,
		Ledger:     intents,
		Driver:     s.driver,
		Builder:    &request.Builder{Settings: s.settings, Cache: mgr.GetCache(), Live: cluster.Shared(s.api.core)},
		Events:     s.events,
		Metrics:    metrics.New(ctrlmetrics.Registry, name),
		Notes:      controller.NewNotes(),
		Traffic:    &controller.Traffic{},
		Backoff:    lifecycle.Backoff{Start: o.RetryStart, Max: o.RetryMax},
		Workers:    o.Workers,
		MaxOrphans: o.Orphan.MaxPerNamespace,
		Identity:   pvspec.Identity(now, name, s.settings.Node),
	}
	if s.watchesNodes() {
		for _, kind := range []client.Object{&corev1.Node{}, &storagev1.CSINode{}} {
			if _, err := mgr.GetCache().GetInformer(ctx, kind, cache.BlockUntilSynced(false)); err != nil {
				return nil, fmt.Errorf("watching %T: %w", kind, err)
			}
		}
	}
	env.Observer = observe.New(ctx, reader, intents, tracker, standing.Sidecar{
		ClusterID:      s.clusterID,
		Node:           s.settings.Node,
		GracePeriod:    o.Orphan.GracePeriod,
		ResolveTimeout: o.Orphan.ResolveTimeout,
		OrphanPolicy:   o.Orphan.Policy,
		AtStart:        standing.Start{Time: now, OtherProvisionerUntil: otherProvisionerUntil},
	})
	return env, nil
}

func (s *sidecar) addOptionalLoops(ctx context.Context, mgr manager.Manager, env *controller.Env) error {
	o := s.opts
	var capacities *capacity.Controller
	if o.Capacity.Enabled {
		var err error
		capacities, err = capacity.Setup(ctx, mgr, capacity.Config{
			Driver: s.driver, Node: s.settings.Node,
			REST: s.api.unlimited, QPS: o.Capacity.API.QPS, Burst: o.Capacity.API.Burst,
			Workers: o.Capacity.Threads, PollInterval: o.Capacity.PollInterval, ForImmediateBinding: o.Capacity.ForImmediateBinding,
			Namespace: o.Capacity.Namespace, PodName: o.Capacity.PodName, OwnerRefLevel: o.Capacity.OwnerRefLevel,
		})
		if err != nil {
			return err
		}
	}
	env.VolumeChanged = capacities.VolumeChanged

	errs := []error{audit.Setup(mgr, audit.Config{
		Driver: s.driver, Live: env.Client, Record: env.Ledger.Record, Events: s.events.Recorder(),
		Node: s.settings.Node, Reaches: env.Scope.ReachesVolume,
		Interval: o.Audit.Interval, MaxUntracked: o.Audit.MaxUntracked,
	})}
	if o.Node.Enabled && o.Node.ImmediateBinding {
		errs = append(errs, placement.Setup(mgr, placement.Config{
			Builder: env.Builder, Driver: s.driver, Client: env.Client,
			BaseDelay: o.Node.BaseDelay, MaxDelay: o.Node.MaxDelay, Workers: o.Workers,
		}))
	}
	if s.settings.Driver.Capabilities.Snapshot {
		errs = append(errs, leftover.Setup(mgr, leftover.Config{Driver: s.settings.Driver.Name, Client: env.Client, Interval: o.SnapshotSweepInterval}))
	}
	return errors.Join(errs...)
}
