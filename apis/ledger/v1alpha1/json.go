package v1alpha1

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A client fails a whole list or watch if it cannot decode one object. So decoding an
// intent or a VolumeDeletion always succeeds, and Unreadable names what was skipped.
//
// The CRDs reject sizes and integers that cannot be decoded, but objects stored under an
// earlier release's CRDs may contain them. In a spec, the CRDs also accept only times
// that keep their value when they are written back.

// These types have no JSON methods, so encoding and decoding them does not recurse.
type (
	plainIntent   VolumeProvisioningIntent
	plainDeletion VolumeDeletion
)

// UnmarshalJSON reads every field that it can. See Unreadable.
func (in *VolumeProvisioningIntent) UnmarshalJSON(data []byte) error {
	bad, err := decode(data, (*plainIntent)(in))
	if in.Unreadable = ""; bad != nil {
		in.Unreadable = fmt.Sprintf("intent %s cannot be read, so it and its volume are left alone: %s; to fix it, fill in VALUE and run: %s", in.Name, bad, bad.patch(in.Name))
	}
	return err
}

// UnmarshalJSON reads every field that it can. See Unreadable.
func (in *VolumeDeletion) UnmarshalJSON(data []byte) error {
	bad, err := decode(data, (*plainDeletion)(in))
	if in.Unreadable = ""; bad != nil {
		in.Unreadable = fmt.Sprintf("VolumeDeletion %s cannot be read: %s; it is immutable, so to remove it run: kubectl delete volumedeletion %[1]s", in.Name, bad)
	}
	return err
}

// MarshalJSON refuses an unreadable intent, so that no client writes it back with a field missing.
func (in VolumeProvisioningIntent) MarshalJSON() ([]byte, error) {
	if err := in.ReadError(); err != nil {
		return nil, err
	}
	return stdjson.Marshal((*plainIntent)(&in))
}

// ReadError is Unreadable as an error, or nil.
func (in *VolumeProvisioningIntent) ReadError() error {
	if in.Unreadable == "" {
		return nil
	}
	return errors.New(in.Unreadable)
}

// badField is the first field of an object whose value could not be read.
type badField struct {
	// path is a JSON pointer.
	path  string
	cause error
}

func (b *badField) String() string { return fmt.Sprintf("%.200q: %.200v", b.path, b.cause) }

func (b *badField) patch(intent string) string {
	if strings.HasPrefix(b.path, "/status") {
		intent += " --subresource=status"
	}
	// The path can contain a user's map key, and a quote in it must not end the shell string.
	path := strings.ReplaceAll(fmt.Sprintf("%.200q", b.path), "'", `\u0027`)
	return fmt.Sprintf(`kubectl patch volumeintent %s --type=json -p '[{"op":"replace","path":%s,"value":VALUE}]'`, intent, path)
}

// readers are chosen by type, so they also apply to fields that are added later.
var readers = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFunc(func(data []byte, t *metav1.Time) error { return readTime(data, &t.Time) }),
	json.UnmarshalFunc(func(data []byte, t *metav1.MicroTime) error { return readTime(data, &t.Time) }),
	json.UnmarshalFunc(readQuantity),
))

// decode returns an error only if data is not valid JSON.
func decode(data []byte, into any) (*badField, error) {
	err := json.Unmarshal(data, into, readers)
	bad, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return nil, err
	}
	// This option continues after a bad value but does not report its path, so it takes a second pass.
	_ = json.Unmarshal(data, into, readers, jsonv1.ReportErrorsWithLegacySemantics(true))
	if bad.Err == nil {
		bad.Err = errors.New("the value is of the wrong type")
	}
	return &badField{string(bad.JSONPointer), bad.Err}, nil
}

// dateTime matches what the API server accepts as a date-time, which is more than RFC 3339
// allows. The CRD cannot restrict that for the times in a metav1.Condition.
var dateTime = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d)t(\d\d:\d\d:\d\d)(?:.(\d+))?(?:z|([+-])(\d\d):(\d\d))`)

// readTime rounds down to the microsecond, which is the precision that is written back.
func readTime(data []byte, into *time.Time) error {
	var text *string
	if err := json.Unmarshal(data, &text); err != nil || text == nil {
		*into = time.Time{}
		return err
	}
	t, err := time.Parse(time.RFC3339, *text)
	if err != nil {
		parts := dateTime.FindStringSubmatch(*text)
		if parts == nil {
			return fmt.Errorf(`%.64q is not a time such as "2026-01-05T10:00:00Z"`, *text)
		}
		if t, err = time.Parse(time.DateTime, parts[1]+" "+parts[2]+"."+parts[3]+"0"); err != nil {
			return err
		}
		hours, _ := strconv.Atoi(parts[4] + parts[5]) // Both are empty for Z, which means UTC.
		minutes, _ := strconv.Atoi(parts[4] + parts[6])
		t = t.Add(-time.Duration(60*hours+minutes) * time.Minute)
	}
	*into = t.Truncate(time.Microsecond).Local()
	return nil
}

// Parsing or comparing a quantity expands all its digits, which takes hours for
// 1e999999999. The CRDs have the same limits on length and exponent.
const maxQuantityLength = 64

var longExponent = regexp.MustCompile(`[eE][+-]?\d{3}`)

func readQuantity(data []byte, into *resource.Quantity) error {
	text := strings.Trim(string(data), `"`)
	if len(text) > maxQuantityLength || longExponent.MatchString(text) || into.UnmarshalJSON(data) != nil {
		return fmt.Errorf(`%.64q is not a size such as "10Gi"`, text)
	}
	return nil
}
