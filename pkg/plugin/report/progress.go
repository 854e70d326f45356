package report

import (
	"fmt"
	"io"
	"sync"
	"time"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

const (
	progressInterval = 100 * time.Millisecond
	// progressWidth keeps the line from wrapping, after which it could not be overwritten.
	progressWidth = 72
)

// progressLine is a line on a terminal that is overwritten as work goes on. Anywhere else it prints nothing.
type progressLine struct {
	mu sync.Mutex
	// terminal is nil if the output is not a terminal, and once the line has been erased.
	terminal io.Writer
	shownAt  time.Time
}

func newProgressLine(out io.Writer) *progressLine {
	if !printers.IsTerminal(out) {
		return &progressLine{}
	}
	return &progressLine{terminal: out}
}

// show calls message only if it is time to update the line.
func (p *progressLine) show(message func() string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal != nil && time.Since(p.shownAt) >= progressInterval {
		p.shownAt = time.Now()
		fmt.Fprintf(p.terminal, "\r%-*s\r", progressWidth, text.Line(message(), progressWidth))
	}
}

func (p *progressLine) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal != nil {
		fmt.Fprintf(p.terminal, "\r%*s\r", progressWidth, "")
		p.terminal = nil
	}
}
