// Package output prints the plugin's results: as text and tables for people, and as JSON, YAML or CSV for scripts.
//
// Invariant: text that comes from users or drivers is escaped, so that it cannot control the terminal or forge a
// row. In text, tables and CSV its length is bounded too.
package output

import (
	"fmt"
	"io"
)

// Format is the value of --output. The zero value is text for people.
type Format string

const (
	Text Format = ""
	JSON Format = "json"
	YAML Format = "yaml"
	// Wide and CSV are only for a result that is a table.
	Wide Format = "wide"
	CSV  Format = "csv"
	// Name and HTML are only for the command report.
	Name Format = "name"
	HTML Format = "html"
)

// Result is what a command found or did. Scripts rely on its JSON form.
type Result interface {
	WriteText(out io.Writer)
}

// TableResult is a result with one row for each item.
type TableResult interface {
	Result
	WriteWide(out io.Writer)
	// CSVRows starts with the column headers, which scripts rely on too.
	CSVRows() [][]string
}

// Print prints a result as text, JSON or YAML.
func (f Format) Print(out io.Writer, r Result) error {
	if f == Text {
		r.WriteText(out)
		return nil
	}
	encode := encodeJSON
	if f == YAML {
		encode = EncodeYAML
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

// PrintTable prints a result in any of those formats, as a wide table, or as CSV.
func (f Format) PrintTable(out io.Writer, r TableResult) error {
	switch f {
	case Wide:
		r.WriteWide(out)
		return nil
	case CSV:
		return writeCSV(out, r.CSVRows())
	default:
		return f.Print(out, r)
	}
}
