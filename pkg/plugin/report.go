package plugin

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
)

// reportOptions are the flags of report.
type reportOptions struct {
	disks, pvs, contexts []string
	noCluster            bool
	minAge               model.Duration
	prices               string

	verdicts []string
	filter   inventory.Filter
	output   format
	exitCode bool
}

func newReport(s *session) *cobra.Command {
	o := reportOptions{minAge: model.Duration(time.Hour)}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Find the disks that are billed and not used; needs nothing installed, and only reads",
		Long: `Find the disks that are billed and not used. It needs nothing installed in the cluster
and no cloud credentials, and it only reads.

With no flags it shows the current context's Released PersistentVolumes, idle claims and
intents. To find disks that no PersistentVolume names, give it a backend's own listing:

` + inventory.Commands() + `

Give every cluster that uses the account: another cluster's scaled-down database looks
just like a leaked disk.`,
		Example: `  kubectl volumeledger report

  # Two clusters share an account. Write a page for whoever pays
  aws ec2 describe-volumes --output json > disks.json
  kubectl volumeledger report --disks disks.json --contexts prod,staging -o html > waste.html

  # The clusters are gone. Fail if they left disks behind
  hcloud volume list --output json | kubectl volumeledger report --disks - --no-cluster --exit-code`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q follows no flag: put --disks or --pvs before each file", args[0])
			}
			return nil
		},
		PreRunE: rejectEmptyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(s); err != nil {
				return err
			}
			if cmd.Flags().Changed("min-age") && len(o.disks) == 0 {
				say(s.ErrOut, "Note: --min-age applies only to the disks of --disks.")
			}
			return s.showReport(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.disks, "disks", nil, "A `file` with a backend's listing of its disks, or - for standard input. Repeat it for each file")
	flags.StringSliceVar(&o.contexts, "contexts", nil, "The clusters to check, with commas between their contexts")
	flags.StringArrayVar(&o.pvs, "pvs", nil, "A `file` with a cluster's PersistentVolumes, from 'kubectl get pv -o json', or -. Repeat it for each file")
	flags.BoolVar(&o.noCluster, "no-cluster", false, "The clusters are gone, so there are no PersistentVolumes")
	flags.Var(&o.minAge, "min-age", "A disk made less than this before the PersistentVolumes were listed is TooNew, not Unmatched")
	flags.StringVar(&o.prices, "prices", "", "A `file` with prices, in place of the built-in list prices")
	flags.StringSliceVar(&o.verdicts, "verdict", nil, "Only these verdicts: "+orList(inventory.Verdicts()))
	flags.StringVar(&o.filter.Driver, "driver", "", "Only this CSI driver")
	flags.BoolVar(&o.exitCode, "exit-code", false, "Exit with 2 if there is waste or, with --verdict, any such disk")
	o.output.addChoices(cmd, "Print every disk, its ID alone, or for a spreadsheet, a script or a browser: ", formatWide, formatName, formatCSV, formatJSON, formatYAML, formatHTML)
	completeFlag(cmd, "verdict", oneOf(inventory.Verdicts()...))
	completeFlag(cmd, "driver", oneOf(inventory.Drivers()...))
	completeFlag(cmd, "contexts", s.completeContexts)
	return cmd
}

// currentContext stands in the list of contexts for the one that kubectl's flags choose.
const currentContext = ""

// complete checks the flags against each other, and settles which contexts are read.
func (o *reportOptions) complete(s *session) error {
	o.filter.Namespace = *s.flags.Namespace
	for _, given := range o.verdicts {
		all := inventory.Verdicts()
		i := slices.IndexFunc(all, func(v inventory.Verdict) bool { return strings.EqualFold(strings.TrimSpace(given), string(v)) })
		if i < 0 {
			return fmt.Errorf("there is no verdict %q; use %s", given, orList(all))
		}
		o.filter.Verdicts = append(o.filter.Verdicts, all[i])
	}

	files := slices.Concat(o.disks, o.pvs, []string{o.prices})
	choosesCluster := *s.flags.Context != "" || *s.flags.ClusterName != "" || *s.flags.APIServer != ""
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

func (s *session) showReport(ctx context.Context, o reportOptions) error {
	type result struct {
		in  inventory.Input
		err error
	}
	progress, read := newProgressLine(s.ErrOut), make(chan result, 1)
	// Nothing but the end of the program interrupts a read of a pipe.
	go func() {
		in, err := s.readInput(ctx, o, progress)
		read <- result{in, err}
	}()
	var got result
	select {
	case got = <-read:
	case <-ctx.Done():
		got.err = errors.New("interrupted")
	}
	if progress.end(); got.err != nil {
		return got.err
	}

	if driver := o.filter.Driver; driver != "" && !got.in.Knows(driver) {
		return fmt.Errorf("no PersistentVolume, intent, class or known backend has the driver %q: check its spelling, and the context", driver)
	}
	r := inventory.New(got.in)
	r.Narrow(o.filter)
	view := reportView{r, o.filter}
	if err := s.printReport(view, o.output); err != nil || !o.exitCode {
		return err
	}
	return view.wasteError(o.noCluster)
}

// readInput reads the listings before the clusters, so that a disk has had the longest time to get its PV.
func (s *session) readInput(ctx context.Context, o reportOptions, progress *progressLine) (in inventory.Input, err error) {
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
		live, err := s.readContext(ctx, name, progress)
		if err != nil {
			return in, err
		}
		in.Clusters = append(in.Clusters, live)
	}
	in.Now = time.Now()
	return in, nil
}

// reportView is a report, and the filter that it was narrowed by.
type reportView struct {
	*inventory.Report
	filter inventory.Filter
}

// wanted are the volumes that the reader asked about: those of --verdict, or else the waste.
func (r reportView) wanted() []*inventory.Volume {
	if len(r.filter.Verdicts) > 0 {
		return r.Volumes
	}
	return r.Volumes[:r.Waste.Disks]
}

// wasteError counts disks that are in no listing too, or a listing of the wrong region would pass for a clean one.
func (r reportView) wasteError(noCluster bool) error {
	found := map[inventory.Verdict]int{}
	for _, v := range slices.Concat(r.Volumes, r.Missing) {
		// Once the clusters are gone, whatever a claim made was left behind: new, or still attached.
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
	return exitError{exitUnsettled, "Disks to look at: " + strings.Join(parts, ", ") + "."}
}
