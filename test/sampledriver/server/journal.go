package server

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// Record is a line of the journal: the start of a call, its end, or changes.
type Record struct {
	Seq  uint64
	Time time.Time
	// Call is the Seq at which the call began that End or Changes belong to,
	// or 0 for changes made over the control socket.
	Call    uint64           `json:",omitempty"`
	Start   *CallStart       `json:",omitempty"`
	End     *CallEnd         `json:",omitempty"`
	Changes []backend.Change `json:",omitempty"`
}

// CallStart is what is known of a call when it arrives.
type CallStart struct {
	// FullMethod is gRPC's name, such as "/csi.v1.Controller/CreateVolume".
	FullMethod string
	Name       string `json:",omitempty"`
	Connection uint64
	Deadline   time.Time `json:",omitzero"`
	Request    []byte
}

// CallEnd is a call's outcome.
type CallEnd struct {
	Code       codes.Code
	Message    string `json:",omitempty"`
	Response   []byte `json:",omitempty"`
	CallerGone bool   `json:",omitempty"`
}

func journalPath(dir string) string { return filepath.Join(dir, "journal.jsonl") }

// ReadJournal visits the records of the driver in dir from a byte offset on,
// and returns the offset at which to go on. A last line that is not complete,
// because it is being written or its writer was killed, is left unread.
func ReadJournal(dir string, offset int64, visit func(Record) error) (int64, error) {
	file, err := os.Open(journalPath(dir))
	if err != nil {
		return offset, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return offset, err
	}
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return offset, nil
		}
		var record Record
		if err == nil {
			err = json.Unmarshal(line, &record)
		}
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return offset, fmt.Errorf("read %s at byte %d: %w", file.Name(), offset, err)
		}
		offset += int64(len(line))
	}
}

// restore rebuilds the backend from the journal, and opens that for appending.
func (s *server) restore() (err error) {
	s.journal, err = os.OpenFile(journalPath(s.dir), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	end, err := ReadJournal(s.dir, 0, func(r Record) error {
		s.seq = r.Seq
		for _, change := range r.Changes {
			s.backend.Apply(change)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(s.journal.Truncate(end), s.restoreFolders())
}

// record appends to the journal, with s.mu held, and returns the sequence
// number. There is no fsync: the page cache outlives a killed process.
func (s *server) record(r Record) uint64 {
	s.seq++
	r.Seq, r.Time = s.seq, time.Now()
	must(json.NewEncoder(s.journal).Encode(r))
	return r.Seq
}

// must ends the process when the disk no longer agrees with memory. Tests
// check the disk, so carrying on would mislead them.
func must(err error) {
	if err != nil {
		panic(fmt.Sprintf("sample driver cannot keep its state: %v", err))
	}
}
