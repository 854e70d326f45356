package change

import (
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// result is how a change to one object ended.
type result string

const (
	resultDone      result = "Done"
	resultUnchanged result = "Unchanged"
	// resultOrdered is an order that the operator chose not to wait for.
	resultOrdered result = "Ordered"
	// resultPlanned is a step of a dry run.
	resultPlanned result = "Planned"
	// resultSkipped is an intent that a filter matched and the command does not apply to.
	resultSkipped result = "Skipped"
	// resultUnfinished is an order that was still open when the wait ended.
	resultUnfinished result = "Unfinished"
	resultFailed     result = "Failed"
)

func (r result) failed() bool { return r == resultFailed || r == resultUnfinished }

type outcome struct {
	Name      string               `json:"name"`
	UID       types.UID            `json:"uid,omitempty"`
	HoldsData standing.DataVerdict `json:"holdsData,omitempty"`
	Result    result               `json:"result"`
	Message   string               `json:"message"`
}

func (i item) outcome(r result, message string) outcome {
	if !r.failed() {
		message += i.note
	}
	return outcome{Name: i.Name, UID: i.UID, HoldsData: i.holdsData().Verdict, Result: r, Message: message}
}

// outcomes prints each outcome as it is added, and is the command's result at the end.
type outcomes struct {
	Items []outcome `json:"items"`

	out, errOut io.Writer
}

func newOutcomes(out, errOut io.Writer) *outcomes {
	return &outcomes{Items: []outcome{}, out: out, errOut: errOut}
}

// addSilently adds an outcome without printing it. It is for those that the listing has already shown.
func (l *outcomes) addSilently(o outcome) {
	o.Name, o.Message = output.Line(o.Name), output.Line(o.Message)
	l.Items = append(l.Items, o)
}

func (l *outcomes) add(o outcome) {
	l.addSilently(o)
	out := l.out
	if o.Result.failed() || o.Result == resultSkipped {
		out = l.errOut
	}
	output.Linef(out, "%s: %s: %s", o.Name, strings.ToLower(string(o.Result)), o.Message)
}

func (l *outcomes) WriteText(out io.Writer) {
	tally := map[result]int{}
	for _, o := range l.Items {
		tally[o.Result]++
	}
	var parts []string
	for _, r := range []result{resultPlanned, resultDone, resultOrdered, resultUnchanged, resultSkipped, resultUnfinished, resultFailed} {
		if tally[r] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", tally[r], strings.ToLower(string(r))))
		}
	}
	switch {
	case len(parts) == 0:
		output.Linef(out, "Nothing to do.")
	case tally[resultPlanned] > 0:
		output.Linef(out, "Dry run, so nothing was changed: %s.", strings.Join(parts, ", "))
	case len(l.Items) > 1:
		output.Linef(out, "%s.", strings.Join(parts, ", "))
	}
}

func (l *outcomes) err() error {
	var failures int
	for _, o := range l.Items {
		if o.Result.failed() {
			failures++
		}
	}
	if failures > 0 {
		return fmt.Errorf("%d of %d did not succeed", failures, len(l.Items))
	}
	return nil
}
