package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// NewExplain returns the command explain.
func NewExplain(s *cli.Session) *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:   "explain (NAME | pvc/NAME | pv/NAME | HANDLE)",
		Short: "Show what happened to a volume, and what can be done",
		Long: `Show what happened to a volume, whether it can hold data, what comes next, what to look for on the
backend, and which commands to run. If the volume was deleted, say when and why.

The argument is an intent's name, pv/NAME, pvc/NAME, NAMESPACE/CLAIM or a volume handle. A claim's
name finds its present volume first, and then those of earlier claims with the same name. The
suggested commands repeat your --kubeconfig, --context, --cluster and --server.

"Holds data" is one of:

  Yes      the volume has or had a PersistentVolume
  No       it never had one, its class gives each volume its own data, and it is held, if at all,
           only as PolicyHold or RetainPolicy
  Unknown  any other case, such as a clone, a volume from a snapshot, or one with an open order

The plugin reads claims and PersistentVolumes itself, so the reason is right even while no sidecar
runs. These are the reasons, which the flag --reason of other commands takes too:
` + reasonsHelp(),
		Example: `  kubectl volumeledger explain pvc/data -n shop
  kubectl volumeledger explain pvc-0b1c5e0e-7d3a-4c59-9d55-3f6a1e2b8c47 -o yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one intent's name, pvc/NAME, pv/NAME or a handle; `kubectl get volumeintents` lists the names")
			}
			return nil
		},
		ValidArgsFunction: cli.FirstArgumentOnly(s.CompleteTargets(func(volumes.Volume) bool { return true })),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := s.Read(cmd.Context(), "")
			if err != nil {
				return err
			}
			list, err := cluster.Find(args[0], c.Namespace, volumeid.ID.MatchesName)
			if err != nil {
				// The deletion records only add detail to the error, so a failure to read them is ignored.
				if deleted, _ := deletionsOf(cmd.Context(), c, args[0], c.Namespace); len(deleted) > 0 {
					return fmt.Errorf("%w\n%s", err, describeDeletion(deleted[0], cluster.Now))
				}
				return err
			}
			all := explanations{now: cluster.Now}
			for _, v := range list {
				all.Items = append(all.Items, explain(v, cluster, s.Invocation()))
			}
			return format.Print(s.Out, all)
		},
	}
	cli.AddOutputFlag(cmd, &format)
	return cmd
}

type explanations struct {
	Items []explanation `json:"items"`
	now   time.Time
}

type explanation struct {
	Name             string          `json:"name"`
	UID              types.UID       `json:"uid"`
	Driver           string          `json:"driver"`
	Node             string          `json:"node,omitempty"`
	Phase            ledgerv1.Phase  `json:"phase"`
	Reason           ledgerv1.Reason `json:"reason,omitempty"`
	Since            *metav1.Time    `json:"since,omitempty"`
	DeleteAfter      *metav1.Time    `json:"deleteAfter,omitempty"`
	Meaning          string          `json:"meaning"`
	NeedsPerson      bool            `json:"needsPerson"`
	Hold             bool            `json:"hold"`
	StorageClass     string          `json:"storageClass,omitempty"`
	Claim            string          `json:"claim,omitempty"`
	PersistentVolume string          `json:"persistentVolume,omitempty"`
	Bytes            int64           `json:"bytes"`
	VolumeName       string          `json:"volumeName,omitempty"`
	VolumeHandle     string          `json:"volumeHandle,omitempty"`
	HoldsData        standing.Data   `json:"holdsData"`
	History          timeline        `json:"history"`
	Next             string          `json:"next"`
	Commands         []suggestion    `json:"commands"`

	state, backend, claimState string
}

func explain(v volumes.Volume, cluster *volumes.Cluster, invocation cli.Invocation) explanation {
	e := explanation{
		Name: v.Name, UID: v.UID, Driver: v.Spec.Driver, Node: v.Spec.Node,
		Phase: v.Phase, Reason: v.Reason, Meaning: output.Line(v.Meaning()), NeedsPerson: v.NeedsPerson,
		Claim: v.ClaimName(), Bytes: v.Spec.Size.Value(), VolumeName: v.Spec.VolumeName, VolumeHandle: v.ID().Handle,
		HoldsData: v.Data, History: timelineOf(v), Next: whatComesNext(v), Commands: suggest(v, cluster, invocation),
		Hold: v.Spec.Hold, StorageClass: pvspec.Last(&v.Spec).StorageClassName, backend: backendHint(v),
		Since: optional(v.Since), DeleteAfter: optional(v.DueAt), state: stateOf(v),
	}
	if v.PV != nil {
		e.PersistentVolume = v.PV.Name
	}
	if ref := v.LastClaim(); ref != nil {
		if claim := cluster.Claim(ref.Namespace, ref.Name); claim == nil {
			e.claimState = " (does not exist)"
		} else if claim.UID != cmp.Or(ref.UID, claim.UID) {
			e.claimState = " (an earlier claim of that name)"
		}
	}
	return e
}

func optional(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}

// stateOf shows the PersistentVolume's phase where there is one. An intent's phase Bound says only that a
// PersistentVolume exists.
func stateOf(v volumes.Volume) string {
	state := string(v.Phase)
	if v.FollowsPV() && v.Reason != "" {
		state = cmp.Or(string(v.PV.Status.Phase), state)
	}
	if v.Reason != "" && string(v.Reason) != state {
		state += " (" + string(v.Reason) + ")"
	}
	if v.Spec.Hold {
		state += ", on hold"
	}
	if v.FollowsPV() && v.Unused() && !v.Since.IsZero() {
		state += ", since " + output.TimeAndAge(v.Since, v.Facts.Now)
	}
	return state
}

func (all explanations) WriteText(out io.Writer) {
	for i, e := range all.Items {
		if i > 0 {
			fmt.Fprint(out, "\n---\n\n")
		}
		e.WriteText(out, all.now)
	}
}

func (e explanation) WriteText(out io.Writer, now time.Time) {
	driver := e.Driver
	if e.Node != "" {
		driver += ", where only the sidecar on node " + e.Node + " can act"
	}
	size := output.Size(e.Bytes)
	if e.Bytes == 0 {
		size = "unknown"
	}
	fields := output.NewList()
	fields.Add("Intent:", e.Name)
	fields.Add("State:", e.state+". "+e.Meaning)
	fields.Add("Claim:", e.Claim+e.claimState)
	fields.Add("Class:", e.StorageClass)
	fields.Add("Driver:", driver)
	fields.Add("Size:", size)
	fields.Add("On the backend:", e.backend)
	fields.Add("Holds data:", string(e.HoldsData.Verdict)+": "+e.HoldsData.Why+".")
	fields.Print(out)

	fmt.Fprintln(out, "\nWhat happened")
	events := output.NewList()
	for _, entry := range e.History {
		when := "then"
		if entry.Time != nil {
			when = output.TimeAndAge(entry.Time.Time, now)
		}
		events.Add("  "+when, entry.What)
	}
	events.Print(out)

	fmt.Fprintln(out, "\nWhat comes next")
	output.Linef(out, "  %s", e.Next)

	if len(e.Commands) > 0 {
		fmt.Fprintln(out, "\nWhat you can do")
	}
	for _, command := range e.Commands {
		output.Linef(out, "  # %s", command.Purpose)
		output.Linef(out, "  %s", command.Command)
	}
}

// reasonsHelp has a line for each reason, and starts with an empty one.
func reasonsHelp() string {
	var help strings.Builder
	for _, reason := range standing.Reasons() {
		fmt.Fprintf(&help, "\n  %-24s %s", reason, standing.Summary(reason))
	}
	return help.String()
}
