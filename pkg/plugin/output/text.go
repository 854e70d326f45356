package output

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/duration"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// lineLimit leaves room for the longest handle in a sentence.
const lineLimit = ledgerv1.MaxHandleLength + ledgerv1.MaxMessageLength

// Line makes text from users and drivers safe to show: it is one bounded line with no control characters.
func Line(s string) string { return text.Line(s, lineLimit) }

// Linef prints exactly one line, whatever its arguments contain.
func Linef(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, Line(fmt.Sprintf(format, args...)))
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellQuote quotes a word, if need be, for a command that the operator may paste.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(Line(word), "'", `'\''`) + "'"
}

// IsPlainWord reports whether a shell would take a word as it is.
func IsPlainWord(word string) bool { return plainWord.MatchString(word) }

// OrList joins words as in "a, b or c".
func OrList[Word ~string](words []Word) string {
	var list strings.Builder
	for i, word := range words {
		if i > 0 && i == len(words)-1 {
			list.WriteString(" or ")
		} else if i > 0 {
			list.WriteString(", ")
		}
		list.WriteString(string(word))
	}
	return list.String()
}

// Size formats bytes in the largest binary unit that fits, with at most one decimal.
func Size(bytes int64) string {
	size, unit := float64(bytes), ""
	for _, next := range []string{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"} {
		if size < 1024 {
			break
		}
		size, unit = size/1024, next
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + unit
}

// Age formats the time between since and now as kubectl does.
func Age(since, now time.Time) string { return duration.HumanDuration(max(now.Sub(since), 0)) }

// TimeAndAge gives a time both as a timestamp, which can be matched against logs, and relative to now.
func TimeAndAge(t, now time.Time) string {
	stamp := t.UTC().Format(time.RFC3339)
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", stamp, Age(now, t))
	}
	return fmt.Sprintf("%s (%s ago)", stamp, Age(t, now))
}

// Count gives a number with its noun, as in "1 volume" and "2 volumes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Delay formats a deletion delay as its annotation is written.
func Delay(delay ledgerv1.Delay) string {
	return model.Duration(classpolicy.Duration(delay)).String()
}
