package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

func newExplain(s *session) *cobra.Command {
	var output format
	completeTarget := s.completeTargets(func(record) bool { return true })
	cmd := &cobra.Command{
		Use:   "explain (NAME | pvc/NAME | pv/NAME | HANDLE)",
		Short: "Tell what happened to a volume, and what can be done",
		Long: `Tell what happened to a volume, whether it can hold data, what comes next, what to
look for on the backend, and which commands settle it.

pvc/NAME finds the claim's present volume, and those of earlier claims of that name.`,
		Example: `  kubectl volumeledger explain pvc/data -n shop
  kubectl volumeledger explain pvc-0b1c5e0e-7d3a-4c59-9d55-3f6a1e2b8c47 -o yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one intent's name, pvc/NAME, pv/NAME or a handle; `kubectl get volumeintents` lists the names")
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(given) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return completeTarget(cmd, given, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c, found, err := s.look(cmd.Context(), "")
			if err != nil {
				return err
			}
			records, err := found.find(args[0], c.namespace, volumeid.ID.AnswersTo)
			if err != nil {
				// The records only add to the answer, so one that cannot be read is no error here.
				if deleted, _ := c.deletionsOf(cmd.Context(), args[0], c.namespace); len(deleted) > 0 {
					return fmt.Errorf("%w\n%s", err, describeDeletion(deleted[0], found.Now))
				}
				return err
			}
			all := explanations{now: found.Now}
			for _, r := range records {
				all.Items = append(all.Items, explain(r, found, s.invocation()))
			}
			return output.print(s.Out, all)
		},
	}
	output.addFlag(cmd)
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
	History          history         `json:"history"`
	Next             string          `json:"next"`
	Commands         []suggestion    `json:"commands"`

	state, backend, claimState string
}

func explain(r record, found *survey, invocation string) explanation {
	e := explanation{
		Name: r.Name, UID: r.UID, Driver: r.Spec.Driver, Node: r.Spec.Node,
		Phase: r.Phase, Reason: r.Reason, Meaning: line(meaningOf(r)), NeedsPerson: r.NeedsPerson,
		Claim: r.claimName(), Bytes: r.Spec.Size.Value(), VolumeName: r.Spec.VolumeName, VolumeHandle: r.id().Handle,
		HoldsData: r.Data, History: historyOf(r), Next: outlookOf(r), Commands: suggest(r, found, invocation),
		Hold: r.Spec.Hold, StorageClass: pvspec.Last(&r.Spec).StorageClassName, backend: backendHint(r),
		Since: optional(r.Since), DeleteAfter: optional(r.DueAt), state: stateOf(r),
	}
	if r.pv != nil {
		e.PersistentVolume = r.pv.Name
	}
	if ref := r.lastClaim(); ref != nil {
		if claim := found.claim(ref.Namespace, ref.Name); claim == nil {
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

// stateOf has the PersistentVolume's phase where there is one: an intent's Bound says only that.
func stateOf(r record) string {
	state := string(r.Phase)
	if r.bound() && r.Reason != "" {
		state = cmp.Or(string(r.pv.Status.Phase), state)
	}
	if r.Reason != "" && string(r.Reason) != state {
		state += " (" + string(r.Reason) + ")"
	}
	if r.Spec.Hold {
		state += ", on hold"
	}
	if r.bound() && r.Unused() && !r.Since.IsZero() {
		state += ", since " + moment(r.Since, r.facts.Now)
	}
	return state
}

func (all explanations) writeText(out io.Writer) {
	for i, e := range all.Items {
		if i > 0 {
			fmt.Fprint(out, "\n---\n\n")
		}
		e.writeText(out, all.now)
	}
}

func (e explanation) writeText(out io.Writer, now time.Time) {
	driver := e.Driver
	if e.Node != "" {
		driver += ", where only the sidecar on node " + e.Node + " can act"
	}
	size := byteSize(e.Bytes)
	if e.Bytes == 0 {
		size = "unknown"
	}
	writeTable(out, [][]string{
		{"Intent:", e.Name},
		{"State:", e.state + ". " + e.Meaning},
		{"Claim:", e.Claim + e.claimState},
		{"Class:", e.StorageClass},
		{"Driver:", driver},
		{"Size:", size},
		{"On the backend:", e.backend},
		{"Holds data:", string(e.HoldsData.Verdict) + ": " + e.HoldsData.Why + "."},
	})

	fmt.Fprintln(out, "\nWhat happened")
	var rows [][]string
	for _, entry := range e.History {
		when := "then"
		if entry.Time != nil {
			when = moment(entry.Time.Time, now)
		}
		rows = append(rows, []string{"  " + when, entry.What})
	}
	writeTable(out, rows)

	fmt.Fprintln(out, "\nWhat comes next")
	say(out, "  %s", e.Next)

	if len(e.Commands) > 0 {
		fmt.Fprintln(out, "\nWhat you can do")
	}
	for _, command := range e.Commands {
		say(out, "  # %s", command.Purpose)
		say(out, "  %s", command.Command)
	}
}
