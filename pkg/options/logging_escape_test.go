package options

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

const (
	childIsHostile = "OPTIONS_TEST_HOSTILE"
	hostile        = "a\x1b[2J\r\x7f\u009b\u202e\u2066\u2028\u2029\U000e0041z"
)

// logHostileText uses each way that we, or a library, might log text from a driver.
func logHostileText() {
	log := klog.Background()
	log.Info("Value", "value", hostile)
	log.Error(errors.Join(errors.New(hostile), errors.New(hostile)), "Error of two lines")
	log.Info("Map", "value", map[string]string{hostile: hostile})
	klog.Infof("Format %s\x9b\nE0105 forged", hostile)
	slog.Info(hostile)
}

func TestTheLogEscapesControlAndDirectionCharacters(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env = append(os.Environ(), childLine+"=--logging-format="+format, childIsHostile+"=true")
		log, err := child.CombinedOutput()
		if err != nil || strings.Count(string(log), `\u202e`) != 7 {
			t.Errorf("%s: got %v, and a log that lacks some escapes: %q", format, err, log)
		}
		for entry := range strings.Lines(string(log)) {
			if !utf8.ValidString(entry) || strings.ContainsFunc(strings.Trim(entry, "\t\n"), text.Unprintable) || strings.HasPrefix(entry, "E0105 forged") {
				t.Errorf("%s: the log has the line %q", format, entry)
			}
			var fields struct{ Msg, Value any }
			if format == "json" && (json.Unmarshal([]byte(entry), &fields) != nil || fields.Msg == "Value" && fields.Value != hostile) {
				t.Errorf("the entry %q does not decode to what was logged", entry)
			}
		}
	}
}
