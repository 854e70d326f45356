package change

import (
	"context"
	"io"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// step is the plan for one intent.
type step struct {
	// effect tells the operator what will happen.
	effect string
	// note is appended to the effect, and to the message of success.
	note string
	// reserves is the claim for which a restored volume is reserved.
	reserves string
	// onlyIfAsked means that a selection by driver or age alone leaves the step out.
	onlyIfAsked bool
	// onlyByName, if set, says why no filter selects the step.
	onlyByName string
	// data, if set, replaces the volume's own answer to whether it holds data.
	data *standing.Data
	// write changes the intent. It is nil where there is nothing to change, and returns no intent where it deletes it.
	write func(context.Context, *volumes.Client) (*standing.Intent, error)
	// done is reported for a step that ends with its write.
	done string
	// status, if set, works out from the intent what has become of the order that was written.
	status func(written *standing.Intent, seen observation) orderStatus
	// check, if set, looks for errors that can be found before anything is changed.
	check func(context.Context, *volumes.Client) error
	// finish, if set, is the last part of a step that has succeeded so far. It says what it did.
	finish func(context.Context, *volumes.Client) (string, error)
}

// item is a selected intent with its step.
type item struct {
	volumes.Volume
	step
}

func (i item) holdsData() standing.Data {
	if i.data != nil {
		return *i.data
	}
	return i.Data
}

func canHoldData(i item) bool { return i.holdsData().Verdict != standing.DataNo }

func listItems(out io.Writer, items []item) {
	table := output.NewTable("NAME", "DRIVER", "REASON", "CLAIM", "SIZE", "AGE", "HOLD", "HOLDS DATA", "EFFECT")
	for _, i := range items {
		table.Add(
			i.Name, i.Spec.Driver, string(i.Reason), i.ClaimName(), output.Size(i.Spec.Size.Value()),
			output.Age(i.StateSince(), i.Facts.Now), holdCell(i.Spec.Hold), string(i.holdsData().Verdict), i.effect+i.note,
		)
	}
	table.Print(out)
}

// holdCell leaves the column HOLD empty for a volume that has none, so that the others stand out.
func holdCell(hold bool) string {
	if hold {
		return "true"
	}
	return ""
}
