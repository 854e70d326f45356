package plugin

import (
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/types"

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

func (r result) bad() bool { return r == resultFailed || r == resultUnfinished }

type outcome struct {
	Name      string               `json:"name"`
	UID       types.UID            `json:"uid,omitempty"`
	HoldsData standing.DataVerdict `json:"holdsData,omitempty"`
	Result    result               `json:"result"`
	Message   string               `json:"message"`
}

func (i item) outcome(r result, message string) outcome {
	if !r.bad() {
		message += i.note
	}
	return outcome{Name: i.Name, UID: i.UID, HoldsData: i.risk().Verdict, Result: r, Message: message}
}

// outcomes shows progress as it happens, and is the report at the end.
type outcomes struct {
	Items []outcome `json:"items"`

	out, errOut io.Writer
}

func newOutcomes(out, errOut io.Writer) *outcomes {
	return &outcomes{Items: []outcome{}, out: out, errOut: errOut}
}

// record is add for an outcome that the listing has shown already.
func (l *outcomes) record(o outcome) {
	o.Name, o.Message = line(o.Name), line(o.Message)
	l.Items = append(l.Items, o)
}

func (l *outcomes) add(o outcome) {
	l.record(o)
	out := l.out
	if o.Result.bad() || o.Result == resultSkipped {
		out = l.errOut
	}
	say(out, "%s: %s: %s", o.Name, strings.ToLower(string(o.Result)), o.Message)
}

func (l *outcomes) writeText(out io.Writer) {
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
		say(out, "Nothing to do.")
	case tally[resultPlanned] > 0:
		say(out, "Dry run, so nothing was changed: %s.", strings.Join(parts, ", "))
	case len(l.Items) > 1:
		say(out, "%s.", strings.Join(parts, ", "))
	}
}

func (l *outcomes) err() error {
	var bad int
	for _, o := range l.Items {
		if o.Result.bad() {
			bad++
		}
	}
	if bad > 0 {
		return fmt.Errorf("%d of %d did not succeed", bad, len(l.Items))
	}
	return nil
}
