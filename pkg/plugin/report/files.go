package report

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/inventory"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

const standardInput = "-"

// inputFiles is what is needed to open the files of the report.
type inputFiles struct {
	stdin    io.Reader
	progress *progressLine
	start    time.Time
}

// inputFile shows how much of it has been read, and fails once that is over the limit.
type inputFile struct {
	name string
	// savedAt is a file's modification time. For a pipe it is when this command started, since the writer started no
	// later.
	savedAt time.Time

	source   io.Reader
	progress *progressLine
	read     int64
}

var errFileTooLarge = fmt.Errorf("it is larger than %s, which is the limit for one file", output.Size(inventory.MaxFileBytes))

func (f *inputFile) Read(buffer []byte) (int, error) {
	n, err := f.source.Read(buffer)
	f.read += int64(n)
	if f.read > inventory.MaxFileBytes {
		return 0, errFileTooLarge
	}
	f.progress.show(func() string { return fmt.Sprintf("Reading %s: %s", f.name, output.Size(f.read)) })
	return n, err
}

func readFile[Content any](files inputFiles, path string, parse func(*inputFile) (Content, error)) (none Content, _ error) {
	f := &inputFile{name: "standard input", savedAt: files.start, source: files.stdin, progress: files.progress}
	if path != standardInput {
		opened, err := os.Open(path)
		if err != nil {
			return none, err
		}
		defer opened.Close()
		f.name, f.source = output.Line(path), opened
	}
	if file, isFile := f.source.(*os.File); isFile {
		switch info, err := file.Stat(); {
		case err != nil:
			return none, err
		case info.IsDir():
			return none, fmt.Errorf("%s is a folder: give each file in it with a flag of its own", f.name)
		case !info.Mode().IsRegular():
		case info.Size() > inventory.MaxFileBytes:
			return none, fmt.Errorf("%s: %w; save each region or cluster to a file of its own", f.name, errFileTooLarge)
		case info.ModTime().Before(f.savedAt):
			f.savedAt = info.ModTime()
		}
	}
	files.progress.show(func() string { return "Reading " + f.name })
	return parse(f)
}
