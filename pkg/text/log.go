package text

import (
	"io"
	"regexp"
)

// LogWriter escapes a log, in klog's text format or in JSON. Those formats quote most
// values, but not a value of several lines or a formatted message. JSON escapes
// only the control characters below the space.
type LogWriter struct{ Out io.Writer }

// unindented finds a line inside an entry that could be mistaken for an entry of its own.
var unindented = regexp.MustCompile(`\n+([^\t\n ])`)

// Write takes one whole entry, as loggers give them.
func (w LogWriter) Write(entry []byte) (int, error) {
	if _, err := w.Out.Write(unindented.ReplaceAll(Escape(entry), []byte("\n\t$1"))); err != nil {
		return 0, err
	}
	return len(entry), nil
}
