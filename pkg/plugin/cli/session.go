// Package cli has what all of the plugin's commands share: the streams, kubectl's flags and the client that they
// configure, shell completion, and the exit statuses.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
)

// OperatorRole is the chart's ClusterRole for people who run the commands that write.
const OperatorRole = "volume-ledger-operator"

// Session is one run of the plugin: its streams and kubectl's flags.
type Session struct {
	genericiooptions.IOStreams
	Flags *genericclioptions.ConfigFlags
}

// Namespace is that of -n or, without it, of the kubeconfig.
func (s *Session) Namespace() (string, error) {
	namespace, _, err := s.Flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	return namespace, nil
}

// Connect returns a client for the cluster that the flags choose.
func (s *Session) Connect() (*volumes.Client, error) {
	config, err := s.Flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.WarningHandler = rest.NewWarningWriter(s.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	namespace, err := s.Namespace()
	if err != nil {
		return nil, err
	}
	return volumes.NewClient(config, namespace)
}

// InContext returns a session with the same flags for another context. It copies the flags field by field, because
// ConfigFlags keeps the first kubeconfig that it loads and has no method to copy it.
func (s *Session) InContext(name string) *Session {
	flags := genericclioptions.NewConfigFlags(true)
	for field, value := range reflect.ValueOf(flags).Elem().Fields() {
		if field.IsExported() {
			value.Set(reflect.ValueOf(s.Flags).Elem().FieldByIndex(field.Index))
		}
	}
	flags.Context = &name
	return &Session{IOStreams: s.IOStreams, Flags: flags}
}

// Read connects, reads the cluster, and warns of what it could not read. It fails if the CRD is missing, or if driver
// is set and nothing in the cluster names it.
func (s *Session) Read(ctx context.Context, driver string) (*volumes.Client, *volumes.Cluster, error) {
	c, err := s.Connect()
	if err != nil {
		return nil, nil, err
	}
	cluster, err := c.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	if cluster.NoCRD {
		return nil, nil, errors.New("this cluster has no VolumeProvisioningIntent CRD: check the context, or install the volume-ledger chart")
	}
	for _, v := range cluster.Filter(volumes.Volume.IsUnreadable) {
		output.Linef(s.ErrOut, "WARNING: %s", v.Unreadable)
	}
	if err := cluster.CheckDriver(driver); err != nil {
		return nil, nil, err
	}
	for _, err := range cluster.Forbidden {
		output.Linef(s.ErrOut, "WARNING: not checked, so a delay, a pause or a missing node may not show: %v", err)
	}
	return c, cluster, nil
}

// ProgressStream is where listings and progress go. If the result is for a script, they must not mix with it.
func (s *Session) ProgressStream(f output.Format) io.Writer {
	if f == output.Text || f == output.Wide {
		return s.Out
	}
	return s.ErrOut
}
