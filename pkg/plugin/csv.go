package plugin

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
)

// formulaStart finds what a spreadsheet would run: a sign, or its full-width form, at
// the start of a cell. Where the comma is the decimal mark, a semicolon starts a cell too.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[-=+@－＝＋＠])`)

// writeCSV keeps each row on one line, and each cell from being taken for a formula.
func writeCSV(out io.Writer, rows [][]string) error {
	safe := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			// line turns a leading tab or carriage return into a space.
			safe[i] = append(safe[i], formulaStart.ReplaceAllString(line(cell), "$1'$2"))
		}
	}
	if err := csv.NewWriter(out).WriteAll(safe); err != nil {
		return fmt.Errorf("print csv: %w", err)
	}
	return nil
}
