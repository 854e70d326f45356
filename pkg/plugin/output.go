package plugin

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// format is the value of --output. The zero value is text for people.
type format string

const (
	formatText format = ""
	formatJSON format = "json"
	formatYAML format = "yaml"
	// These two are only for a report that is a table.
	formatWide format = "wide"
	formatCSV  format = "csv"
	// These two are only for the command report.
	formatName format = "name"
	formatHTML format = "html"
)

// formatFlag takes only the formats that its command can print.
type formatFlag struct {
	value   *format
	choices []format
}

func (f formatFlag) String() string { return string(*f.value) }

func (f formatFlag) Type() string { return "format" }

func (f formatFlag) Set(value string) error {
	if !slices.Contains(f.choices, format(value)) {
		return errors.New("use " + orList(f.choices))
	}
	*f.value = format(value)
	return nil
}

func (f *format) addFlag(cmd *cobra.Command) {
	f.addChoices(cmd, "Print for scripts: ", formatJSON, formatYAML)
}

// addTableFlag is addFlag for a command that prints with printTable.
func (f *format) addTableFlag(cmd *cobra.Command) {
	f.addChoices(cmd, "Print more columns, or for a spreadsheet or a script: ", formatWide, formatCSV, formatJSON, formatYAML)
}

func (f *format) addChoices(cmd *cobra.Command, usage string, choices ...format) {
	cmd.Flags().VarP(formatFlag{f, choices}, "output", "o", usage+orList(choices))
	completeFlag(cmd, "output", oneOf(choices...))
}

// orList gives "a, b or c".
func orList[Word ~string](words []Word) string {
	var list strings.Builder
	for i, word := range words {
		if i > 0 && i == len(words)-1 {
			list.WriteString(" or ")
		} else if i > 0 {
			list.WriteString(", ")
		}
		list.WriteString(string(word))
	}
	return list.String()
}

// report is what a command found or did. Its JSON form is API for scripts.
type report interface {
	writeText(out io.Writer)
}

// tableReport is a report with one row for each item.
type tableReport interface {
	report
	writeWide(out io.Writer)
	// csvRows starts with the heads of the columns, which are API too.
	csvRows() [][]string
}

func (f format) print(out io.Writer, r report) error {
	if f == formatText {
		r.writeText(out)
		return nil
	}
	encode := encodeJSON
	if f == formatYAML {
		encode = encodeYAML
	}
	encoded, err := encode(r)
	if err == nil {
		_, err = out.Write(encoded)
	}
	if err != nil {
		return fmt.Errorf("print %s: %w", f, err)
	}
	return nil
}

func (f format) printTable(out io.Writer, r tableReport) error {
	switch f {
	case formatWide:
		r.writeWide(out)
		return nil
	case formatCSV:
		return writeCSV(out, r.csvRows())
	default:
		return f.print(out, r)
	}
}

// narration is where listings and progress go: beside a report for scripts, they are diagnostics.
func (f format) narration(s *session) io.Writer {
	if f == formatText || f == formatWide {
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
