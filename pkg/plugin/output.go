package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// format is the value of --output. The zero value is text for people.
type format string

const (
	formatText format = ""
	formatJSON format = "json"
	formatYAML format = "yaml"
)

func (f *format) String() string { return string(*f) }

func (f *format) Type() string { return "format" }

func (f *format) Set(value string) error {
	if *f = format(value); *f != formatJSON && *f != formatYAML {
		return errors.New("use json or yaml")
	}
	return nil
}

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print for scripts: json or yaml")
	completeFlag(cmd, "output", oneOf(formatJSON, formatYAML))
}

// report is what a command found or did. Its JSON form is API for scripts.
type report interface {
	writeText(out io.Writer)
}

func (f format) print(out io.Writer, r report) error {
	if f == formatText {
		r.writeText(out)
		return nil
	}
	encoded, err := json.MarshalIndent(r, "", "  ")
	encoded = append(encoded, '\n')
	if err == nil && f == formatYAML {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = out.Write(encoded)
	}
	if err != nil {
		return fmt.Errorf("print %s: %w", f, err)
	}
	return nil
}

// narration is where listings and progress go: beside a report for scripts, they are diagnostics.
func (f format) narration(s *session) io.Writer {
	if f == formatText {
		return s.Out
	}
	return s.ErrOut
}

// lineLimit leaves room for the longest handle in a sentence.
const lineLimit = ledgerv1.MaxHandleLength + ledgerv1.MaxMessageLength

// line keeps text from users and drivers from steering the terminal or forging a row.
func line(s string) string { return text.Line(s, lineLimit) }

// say prints one line, whatever its arguments hold.
func say(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, line(fmt.Sprintf(format, args...)))
}

// writeTable aligns rows as kubectl does, with a dash in each empty cell.
func writeTable(out io.Writer, rows [][]string) {
	table := printers.GetNewTabWriter(out)
	defer table.Flush()
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = line(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
}

// byteSize rounds to a tenth of the largest binary unit that fits.
func byteSize(bytes int64) string {
	size, unit := float64(bytes), ""
	for _, next := range []string{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"} {
		if size < 1024 {
			break
		}
		size, unit = size/1024, next
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + unit
}

func age(since, now time.Time) string { return duration.HumanDuration(max(now.Sub(since), 0)) }

// moment gives a time both for matching against logs and for a tired reader.
func moment(t, now time.Time) string {
	stamp := t.UTC().Format(time.RFC3339)
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", stamp, age(now, t))
	}
	return fmt.Sprintf("%s (%s ago)", stamp, age(t, now))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
