// Package sidecar puts the provisioner together.
//
// No loop runs, and so no volume is touched, before the driver has answered, the
// CRD and the role have been checked, and the Lease is won. Per-node mode has none.
package sidecar

import (
	"context"
	"fmt"
	"os"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/election"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/options"
	"github.com/volume-ledger/volume-ledger/pkg/preflight"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/version"
)

type sidecar struct {
	opts      *options.Options
	api       *clients
	driver    *driver.Client
	settings  request.Settings
	clusterID types.UID
	events    *events.Writer
}

// Run serves a driver until the context ends or the lease is lost.
func Run(ctx context.Context, opts *options.Options) error {
	ctrllog.SetLogger(klog.Background())
	klog.InfoS("Volume Ledger is starting", "version", version.String())
	s := &sidecar{opts: opts}
	var err error
	if s.api, err = newClients(opts); err != nil {
		return err
	}
	if s.driver, err = driver.Connect(ctx, driver.Config{Socket: opts.CSIAddress, Timeout: opts.Timeout, PerNode: opts.Node.Enabled}); err != nil {
		return err
	}
	defer func() { _ = s.driver.Close() }() // The process is ending.
	ctrlmetrics.Registry.MustRegister(s.driver.Collector())
	if err := s.prepare(ctx); err != nil {
		return err
	}

	broadcaster := record.NewBroadcaster()
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: s.api.events.Events("")})
	hostname, _ := os.Hostname() // It only makes the source of events easier to trace.
	s.events = events.NewWriter(s.api.events, broadcaster, s.api.scheme, fmt.Sprintf("%s_%s_%s", s.settings.Driver.Name, hostname, uuid.NewUUID()))

	var elector *election.Elector
	if e := opts.Election; !opts.Node.Enabled {
		elector, err = election.New(s.api.lease, election.Config{
			Driver: s.settings.Driver.Name, Namespace: e.Namespace, Labels: e.Labels,
			LeaseDuration: e.LeaseDuration, RenewDeadline: e.RenewDeadline, RetryPeriod: e.RetryPeriod,
			ReleaseOnExit: !e.Enabled || opts.Gates.ReleaseLeaderElectionOnExit,
			Socket:        opts.CSIAddress, Flags: s.settings.Flags, Events: broadcaster,
		})
		if err != nil {
			return err
		}
		s.driver.Guard(elector.Check)
	}
	stop, err := serveHTTP(ctx, opts.HTTP, elector)
	if err != nil {
		return err
	}
	defer stop()

	if elector == nil {
		return s.lead(ctx, time.Time{})
	}
	return elector.Run(ctx, func(ctx context.Context) error { return s.lead(ctx, elector.OtherProvisionerUntil()) })
}

// prepare checks that the ledger can be kept, and learns what requests depend on.
func (s *sidecar) prepare(ctx context.Context) error {
	o := s.opts
	s.settings = request.Settings{
		Driver: s.driver.Info(),
		Flags: classpolicy.Flags{
			OrphanPolicy: o.Orphan.Policy, ExtraCreateMetadata: o.ExtraCreateMetadata,
			VolumeNamePrefix: o.VolumeNamePrefix, VolumeNameUUIDLength: o.VolumeNameUUIDLength,
		},
		DefaultFSType:               o.DefaultFSType,
		Topology:                    o.Gates.Topology,
		StrictTopology:              o.StrictTopology,
		ImmediateTopology:           o.ImmediateTopology,
		ControllerPublishReadOnly:   o.ControllerPublishReadOnly,
		PreventVolumeModeConversion: o.PreventVolumeModeConversion,
		CrossNamespaceSources:       o.Gates.CrossNamespaceVolumeDataSource,
	}
	if o.Node.Enabled {
		s.settings.Node = o.Node.Name
	}

	if err := preflight.CheckCRD(ctx, s.api.unlimited); err != nil {
		return err
	}
	if err := preflight.CheckAccess(ctx, s.api.startup, s.needs()); err != nil {
		return err
	}
	system, err := s.api.startup.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the namespace kube-system, whose UID identifies this cluster: %w", err)
	}
	s.clusterID = system.UID

	if gate := o.Gates.VolumeAttributesClass; gate != nil {
		s.settings.AttributesClasses = *gate
		return nil
	}
	// Any version counts: a claim's attributes must not be ignored while the cluster honours them.
	_, err = s.api.mapper.RESTMapping(storagev1.SchemeGroupVersion.WithKind("VolumeAttributesClass").GroupKind())
	if err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("asking whether the cluster has VolumeAttributesClass: %w", err)
	}
	s.settings.AttributesClasses = err == nil
	return nil
}

func (s *sidecar) needs() preflight.Needs {
	capabilities := s.settings.Driver.Capabilities
	needs := preflight.Needs{
		Topology:       s.watchesNodes(),
		Attachments:    capabilities.Publish,
		Clones:         capabilities.Clone,
		CrossNamespace: s.settings.CrossNamespaceSources,
		PerNode:        s.opts.Node.Enabled,
	}
	if !s.opts.Node.Enabled {
		needs.LeaseNamespace, needs.LeaseName = s.opts.Election.Namespace, election.LeaseName(s.settings.Driver.Name)
	}
	if s.opts.Capacity.Enabled {
		needs.CapacityNamespace = s.opts.Capacity.Namespace
	}
	return needs
}

func (s *sidecar) watchesNodes() bool {
	return !s.opts.Node.Enabled && (s.settings.UsesTopology() || s.opts.Capacity.Enabled)
}
