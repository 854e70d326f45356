// Package report is the command that finds disks which are billed and not used. It reads files and clusters and
// prints the result. Package inventory parses the listings and decides the verdicts.
//
// Invariant: it only reads, and it fails if it cannot read a cluster's PersistentVolumes.
package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/volume-ledger/volume-ledger/pkg/inventory"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

// options are the flags of report.
type options struct {
	disks, pvs, contexts []string
	noCluster            bool
	minAge               model.Duration
	prices               string

	verdicts []string
	filter   inventory.Filter
	format   output.Format
	exitCode bool
}

// New returns the command report.
func New(s *cli.Session) *cobra.Command {
	o := options{minAge: model.Duration(time.Hour)}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Find the disks that are billed and not used; needs nothing installed, and only reads",
		Long: `Find the disks that are billed and not used. It needs nothing installed in the cluster and no cloud
credentials, and it only reads.

With no flags it shows the current context's Released PersistentVolumes (PVs), idle claims and
intents. To find disks that no PV names, save a backend's own listing and pass it with --disks:

` + inventory.Commands() + `

Give every cluster that uses the account, with --contexts or --pvs: the disk of another cluster's
scaled-down database looks just like a leaked one. If a cluster cannot be read, the report fails.
A file can be JSON or YAML, in UTF-8 or UTF-16, with any number of pages. One that looks incomplete
is refused. The modification time of a --pvs file counts as the time when it was saved.

Each disk gets one of these verdicts, of which the first four are waste:
` + verdictsHelp() + `

--verdict, --driver and -n narrow what is shown and added up, and change no verdict. By default the
table has the 20 largest wasted disks. -o wide has every disk, -o name their IDs, and -o html is a
self-contained page with up to 5,000. JSON and YAML have totals, waste, volumes, missing, clusters,
listings, notChecked, commands, prices and generatedAt. CSV has a row for each of the volumes.

Costs are estimates from a table of list prices. --prices replaces it with a file of monthly prices:

` + inventory.PricesExample + `

With --exit-code, the exit status is 2 if there is waste or, with --verdict, any such disk. That
includes a PV whose disk is in no listing and, with --no-cluster, TooNew and OtherCluster disks.

Permissions: only list on persistentvolumes. With list on pods it finds idle claims, and with list on
storageclasses it has prices without a listing. The chart's role volume-ledger-viewer covers intents.`,
		Example: `  kubectl volumeledger report

  # Two clusters share an account. Write a page for whoever pays
  aws ec2 describe-volumes --output json > disks.json
  kubectl volumeledger report --disks disks.json --contexts prod,staging -o html > waste.html

  # The clusters are gone. Fail if they left disks behind
  hcloud volume list --output json | kubectl volumeledger report --disks - --no-cluster --exit-code`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: put --disks or --pvs before each file", args[0])
			}
			return nil
		},
		PreRunE: cli.RejectEmptyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(s); err != nil {
				return err
			}
			if cmd.Flags().Changed("min-age") && len(o.disks) == 0 {
				output.Linef(s.ErrOut, "Note: --min-age applies only to the disks of --disks.")
			}
			return run(cmd.Context(), s, o)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.disks, "disks", nil, "A `file` with a backend's listing of its disks, or - for standard input. Repeat it for each file")
	flags.StringSliceVar(&o.contexts, "contexts", nil, "The clusters to check, with commas between their contexts")
	flags.StringArrayVar(&o.pvs, "pvs", nil, "A `file` with a cluster's PersistentVolumes, from 'kubectl get pv -o json', or -. Repeat it for each file")
	flags.BoolVar(&o.noCluster, "no-cluster", false, "The clusters are gone, so there are no PersistentVolumes")
	flags.Var(&o.minAge, "min-age", "A disk made less than this before the PersistentVolumes were listed is TooNew, not Unmatched")
	flags.StringVar(&o.prices, "prices", "", "A `file` with prices, in place of the built-in list prices")
	flags.StringSliceVar(&o.verdicts, "verdict", nil, "Only these verdicts: "+output.OrList(inventory.Verdicts()))
	flags.StringVar(&o.filter.Driver, "driver", "", "Only this CSI driver")
	flags.BoolVar(&o.exitCode, "exit-code", false, "Exit with 2 if there is waste or, with --verdict, any such disk")
	cli.AddOutputChoices(cmd, &o.format, "Print every disk, its ID alone, or for a spreadsheet, a script or a browser: ", output.Wide, output.Name, output.CSV, output.JSON, output.YAML, output.HTML)
	cli.CompleteFlag(cmd, "verdict", cli.OneOf(inventory.Verdicts()...))
	cli.CompleteFlag(cmd, "driver", cli.OneOf(inventory.Drivers()...))
	cli.CompleteFlag(cmd, "contexts", s.CompleteContexts)
	return cmd
}

// currentContext stands, in the list of contexts, for the one that kubectl's flags choose.
const currentContext = ""

// complete checks the flags against each other, and decides which contexts are read.
func (o *options) complete(s *cli.Session) error {
	o.filter.Namespace = *s.Flags.Namespace
	for _, given := range o.verdicts {
		all := inventory.Verdicts()
		i := slices.IndexFunc(all, func(v inventory.Verdict) bool { return strings.EqualFold(strings.TrimSpace(given), string(v)) })
		if i < 0 {
			return fmt.Errorf("there is no verdict %q; use %s", given, output.OrList(all))
		}
		o.filter.Verdicts = append(o.filter.Verdicts, all[i])
	}

	files := slices.Concat(o.disks, o.pvs, []string{o.prices})
	choosesCluster := *s.Flags.Context != "" || *s.Flags.ClusterName != "" || *s.Flags.APIServer != ""
	switch first := slices.Index(files, standardInput); {
	case first >= 0 && slices.Contains(files[first+1:], standardInput):
		return errors.New("- is given twice, and standard input can be read only once; save one of them to a file")
	case o.noCluster && (choosesCluster || len(o.contexts)+len(o.pvs) > 0):
		return errors.New("--no-cluster says that there is no cluster, and another flag names one; leave one of them out")
	case o.noCluster && len(o.disks) == 0:
		return errors.New("with --no-cluster there is nothing to report on; give a listing with --disks:\n" + inventory.Commands())
	case choosesCluster && len(o.contexts) > 0:
		return errors.New("--context, --cluster and --server choose one cluster; name all of them in --contexts instead")
	case choosesCluster || !o.noCluster && len(o.contexts)+len(o.pvs) == 0:
		o.contexts = []string{currentContext}
	}
	return nil
}

func run(ctx context.Context, s *cli.Session, o options) error {
	type result struct {
		in  inventory.Input
		err error
	}
	progress, read := newProgressLine(s.ErrOut), make(chan result, 1)
	// A read from a pipe cannot be cancelled, so it runs in a goroutine that may be left behind.
	go func() {
		in, err := readInput(ctx, s, o, progress)
		read <- result{in, err}
	}()
	var got result
	select {
	case got = <-read:
	case <-ctx.Done():
		got.err = errors.New("interrupted")
	}
	progress.end()
	if got.err != nil {
		return got.err
	}

	if driver := o.filter.Driver; driver != "" && !got.in.Knows(driver) {
		return fmt.Errorf("no PersistentVolume, intent, class or known backend has the driver %q: check its spelling, and the context", driver)
	}
	r := inventory.New(got.in)
	r.Narrow(o.filter)
	view := view{r, o.filter}
	if err := printView(s, view, o.format); err != nil || !o.exitCode {
		return err
	}
	return view.wasteError(o.noCluster)
}

// readInput reads the listings before the clusters, which gives a new disk the most time to get its PV.
func readInput(ctx context.Context, s *cli.Session, o options, progress *progressLine) (in inventory.Input, err error) {
	in = inventory.Input{Now: time.Now(), MinAge: time.Duration(o.minAge), Prices: inventory.ListPrices()}
	files := inputFiles{s.In, progress, in.Now}
	if o.prices != "" {
		if in.Prices, err = readFile(files, o.prices, func(f *inputFile) (*inventory.Prices, error) { return inventory.ReadPrices(f.name, f) }); err != nil {
			return in, err
		}
	}
	for _, path := range o.disks {
		listing, err := readFile(files, path, func(f *inputFile) (*inventory.Listing, error) { return inventory.ReadListing(f.name, f) })
		if err != nil {
			return in, err
		}
		in.Listings = append(in.Listings, listing)
	}
	for _, path := range o.pvs {
		saved, err := readFile(files, path, func(f *inputFile) (*inventory.Cluster, error) { return inventory.ReadPVs(f.name, f, f.savedAt) })
		if err != nil {
			return in, err
		}
		in.Clusters = append(in.Clusters, saved)
	}
	for _, name := range o.contexts {
		live, err := readContext(ctx, s, name, progress)
		if err != nil {
			return in, err
		}
		in.Clusters = append(in.Clusters, live)
	}
	in.Now = time.Now()
	return in, nil
}

// view is a report, and the filter that it was narrowed by.
type view struct {
	*inventory.Report
	filter inventory.Filter
}

// wanted are the volumes that the reader asked about: those of --verdict, or else the waste.
func (r view) wanted() []*inventory.Volume {
	if len(r.filter.Verdicts) > 0 {
		return r.Volumes
	}
	return r.Volumes[:r.Waste.Disks]
}

// wasteError also counts the volumes that are in no listing. Otherwise a listing of the wrong region would look like
// one with no waste.
func (r view) wasteError(noCluster bool) error {
	found := map[inventory.Verdict]int{}
	for _, v := range slices.Concat(r.Volumes, r.Missing) {
		// Once the clusters are gone, any disk that was made for a claim is left over, even if it is new or still
		// attached.
		if len(r.filter.Verdicts) > 0 || v.Verdict.IsWaste() || noCluster && v.Verdict != inventory.NotKubernetes {
			found[v.Verdict]++
		}
	}
	var parts []string
	for _, verdict := range inventory.Verdicts() {
		if found[verdict] > 0 {
			parts = append(parts, fmt.Sprint(found[verdict], " ", verdict))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return cli.ExitError{Status: cli.ExitCleanupNeeded, Message: "Disks to look at: " + strings.Join(parts, ", ") + "."}
}

// verdictsHelp has a line for each verdict, and starts with an empty one.
func verdictsHelp() string {
	var help strings.Builder
	for _, verdict := range inventory.Verdicts() {
		fmt.Fprintf(&help, "\n  %-14s %s", verdict, verdict.Meaning())
	}
	return help.String()
}
