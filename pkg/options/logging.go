package options

import (
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // For --logging-format=json.
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// alphaLoggingFlags need a gate that csi-provisioner does not have either.
var alphaLoggingFlags = []string{
	"log-text-split-stream", "log-text-info-buffer-size", "log-json-split-stream", "log-json-info-buffer-size",
}

// ApplyLogging sets up klog for the whole process, and then logs the warnings.
// It can be called only once.
func (o *Options) ApplyLogging() error {
	logsapi.SetRecommendedLoggingConfiguration(&o.logging)
	log := text.LogWriter{Out: os.Stderr}
	if err := logsapi.ValidateAndApplyWithOptions(&o.logging, &logsapi.LoggingOptions{ErrorStream: log, InfoStream: log}, nil); err != nil {
		return fmt.Errorf("set up logging: %w", err)
	}
	for _, warning := range o.Warnings {
		klog.Background().Info("Check the command line", "warning", warning)
	}
	return nil
}

func (c *commandLine) addLoggingFlags(fs *pflag.FlagSet) {
	logsapi.SetRecommendedLoggingConfiguration(&c.logging)
	logsapi.AddFlags(&c.logging, fs)
	// The library's help mentions feature gates that this program does not have.
	fs.Lookup("logging-format").Usage = "Format of the log, which goes to standard error: text or json."
	fs.Lookup("log-flush-frequency").Usage = "Longest wait before the log is flushed."
	fs.Lookup("v").Usage = "Verbosity. At 5, calls to the driver are logged, without their secrets."
	fs.Lookup("vmodule").Usage = "Verbosity by source file, as pattern=N,pattern=N. Only for the text format."
	for _, name := range alphaLoggingFlags {
		fs.Lookup(name).Usage = "Accepted only with its default value."
	}
}

// addRetiredLoggingFlags adds the klog flags that Kubernetes programs have
// dropped, with dashes and with underscores. They are the only hidden flags.
func addRetiredLoggingFlags(fs *pflag.FlagSet) {
	var klogFlags flag.FlagSet
	klog.InitFlags(&klogFlags)
	klogFlags.VisitAll(func(old *flag.Flag) {
		for _, name := range []string{old.Name, strings.ReplaceAll(old.Name, "_", "-")} {
			if fs.Lookup(name) == nil {
				fs.String(name, "", old.Usage)
				retired := fs.Lookup(name)
				retired.Hidden = true
				retired.NoOptDefVal = pflag.PFlagFromGoFlag(old).NoOptDefVal
			}
		}
	})
}

func (c *commandLine) resolveLogging() {
	c.flags.Visit(func(f *pflag.Flag) {
		if f.Hidden {
			c.warn("--%s is retired and has no effect: the log goes to standard error", f.Name)
		}
	})
	for _, name := range alphaLoggingFlags {
		f := c.flags.Lookup(name)
		c.require(f.Value.String() == f.DefValue, name, "the log is one unbuffered stream, so drop the flag")
	}
	isText := c.logging.Format == logsapi.DefaultLogFormat
	c.require(isText || c.logging.Format == logsapi.JSONLogFormat, "logging-format", "give text or json")
	c.require(isText || len(c.logging.VModule) == 0, "vmodule", "it needs --logging-format=text; use -v instead")
	c.requirePositive(c.logging.FlushFrequency.Duration.Duration > 0, "log-flush-frequency")
}
