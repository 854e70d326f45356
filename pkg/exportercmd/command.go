// Package exportercmd is the command line of ledger-exporter. It is separate from package
// options so that the exporter and the sidecar do not link each other's dependencies.
package exportercmd

import (
	"flag"
	"fmt"
	"net"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/exporter"
	"github.com/volume-ledger/volume-ledger/pkg/version"
)

var driverName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._/-]*[A-Za-z0-9])?$`)

// New returns the command, which serves metrics until its context ends.
func New() *cobra.Command {
	var (
		endpoint string
		options  exporter.Options
	)
	kubeconfig := clientcmd.NewDefaultClientConfigLoadingRules()
	command := &cobra.Command{
		Use:          "ledger-exporter",
		Short:        "Serve the state of Volume Ledger as Prometheus metrics",
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			for _, driver := range options.Drivers {
				if !driverName.MatchString(driver) {
					return fmt.Errorf("--drivers: %q is not a driver's name; give names such as ebs.csi.aws.com, with only commas between them", driver)
				}
			}
			if options.MaxSilence < exporter.LeastMaxSilence {
				return fmt.Errorf("--max-silence must be at least %s", exporter.LeastMaxSilence)
			}
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfig, &clientcmd.ConfigOverrides{}).ClientConfig()
			if err != nil {
				return fmt.Errorf("find the cluster (run in a pod, or pass --kubeconfig): %w", err)
			}
			listener, err := net.Listen("tcp", endpoint)
			if err != nil {
				return fmt.Errorf("--http-endpoint needs a free host:port: %w", err)
			}
			defer listener.Close()
			klog.InfoS("Serving metrics", "version", version.String(), "address", listener.Addr())
			return exporter.Run(command.Context(), config, listener, options)
		},
	}

	flags := command.Flags()
	flags.StringVar(&endpoint, "http-endpoint", "localhost:8080", "Address that serves /metrics, /healthz and /readyz")
	flags.StringSliceVar(&options.Drivers, "drivers", nil,
		"Drivers that are expected to use Volume Ledger, reported even if they have no intent; separated by commas")
	flags.DurationVar(&options.MaxSilence, "max-silence", 90*time.Second,
		"How long metrics are still served without a response from the API server; at least "+exporter.LeastMaxSilence.String())
	flags.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "Path of a kubeconfig; by default the one that kubectl would use, or the pod's service account")
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return command
}
