package output

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
)

// formulaStart matches what a spreadsheet would run as a formula: one of these signs, or its full-width form, at the
// start of a cell. In locales that write decimals with a comma, a semicolon starts a cell too.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[-=+@－＝＋＠])`)

// writeCSV keeps each row on one line, and keeps a spreadsheet from taking a cell for a formula.
func writeCSV(out io.Writer, rows [][]string) error {
	safe := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			// Line has turned a leading tab or carriage return into a space.
			safe[i] = append(safe[i], formulaStart.ReplaceAllString(Line(cell), "$1'$2"))
		}
	}
	if err := csv.NewWriter(out).WriteAll(safe); err != nil {
		return fmt.Errorf("print csv: %w", err)
	}
	return nil
}
