package output

import (
	"cmp"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"
)

// Table is printed as kubectl prints its own.
type Table struct {
	table   metav1.Table
	options printers.PrintOptions
}

// NewTable returns an empty table with these column headers.
func NewTable(headers ...string) *Table {
	t := &Table{}
	for _, header := range headers {
		t.table.ColumnDefinitions = append(t.table.ColumnDefinitions, metav1.TableColumnDefinition{Name: header})
	}
	return t
}

// NewList returns an empty table of two columns, a label and a value, with no headers.
func NewList() *Table {
	t := NewTable("", "")
	t.options.NoHeaders = true
	return t
}

// OnlyIfWide hides the columns with these headers unless wide is true.
func (t *Table) OnlyIfWide(wide bool, headers ...string) {
	t.options.Wide = wide
	for i, column := range t.table.ColumnDefinitions {
		if slices.Contains(headers, column.Name) {
			t.table.ColumnDefinitions[i].Priority = 1
		}
	}
}

// Add adds a row. An empty cell is shown as a dash.
func (t *Table) Add(cells ...string) {
	row := metav1.TableRow{Cells: make([]any, len(cells))}
	for i, cell := range cells {
		// The table printer leaves tabs, most control characters and direction marks in a cell, and bounds nothing.
		row.Cells[i] = cmp.Or(Line(cell), "-")
	}
	t.table.Rows = append(t.table.Rows, row)
}

// Len is the number of rows.
func (t *Table) Len() int { return len(t.table.Rows) }

// Print prints the table, or nothing if it has no rows.
func (t *Table) Print(out io.Writer) {
	// The printer fails only for options that need a Kubernetes object in each row, and none of those is set.
	_ = printers.NewTablePrinter(t.options).PrintObj(&t.table, out)
}
