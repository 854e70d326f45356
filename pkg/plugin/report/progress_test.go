package report

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/volume-ledger/volume-ledger/pkg/inventory"
)

func TestProgressIsShownOnlyOnATerminalAndIsWipedAtTheEnd(t *testing.T) {
	var terminal, file strings.Builder
	for _, progress := range []*progressLine{{terminal: &terminal}, newProgressLine(&file)} {
		f := &inputFile{name: "disks\x1b.json", source: strings.NewReader(strings.Repeat(" ", 2048)), progress: progress}
		if _, err := f.Read(make([]byte, 2048)); err != nil {
			t.Fatal(err)
		}
		progress.end()
		progress.show(func() string { return "too late" })
	}
	shown, wiped := strings.CutSuffix(terminal.String(), "\r"+strings.Repeat(" ", progressWidth)+"\r")
	if strings.TrimSpace(shown) != "Reading disks .json: 2Ki" || !wiped || file.Len() > 0 {
		t.Errorf("the terminal got %q, and the file %q", &terminal, &file)
	}
}

func TestAPipeIsRefusedPastTheLimit(t *testing.T) {
	f := &inputFile{source: strings.NewReader("[]"), progress: &progressLine{}, read: inventory.MaxFileBytes - 1}
	if _, err := io.ReadAll(f); !errors.Is(err, errFileTooLarge) {
		t.Errorf("got %v", err)
	}
}
