// Command ledger-exporter serves the state of the ledger as Prometheus metrics.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/exporter"
	"github.com/volume-ledger/volume-ledger/pkg/version"
)

var driverName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._/-]*[A-Za-z0-9])?$`)

// gcPercent trades a little CPU for memory, most of which is the mirrors' and never garbage.
const gcPercent = 60

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	klog.Flush()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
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
	flags.StringSliceVar(&options.Drivers, "drivers", nil, "Drivers that the ledger must cover, even if they have no intent")
	flags.DurationVar(&options.MaxSilence, "max-silence", 90*time.Second, "How long figures are served with no word from the API server")
	flags.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "Path of a kubeconfig; by default the one that kubectl would use, or the pod's account")
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return command
}
