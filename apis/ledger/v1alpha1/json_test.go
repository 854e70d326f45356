package v1alpha1

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestABadValueAffectsOnlyItsOwnField(t *testing.T) {
	for _, c := range []struct{ spec, status, path string }{
		{`"size":"1e1.5"`, ``, "/spec/size"},
		{`"size":"1e-999999999"`, ``, "/spec/size"},
		{`"size":"` + strings.Repeat("9", 1<<20) + `"`, ``, "/spec/size"},
		{`"order":{"restore":{"size":"1e999999999"}}`, ``, "/spec/order/restore/size"},
		{`"recordedAt":"yesterday","size":"big"`, ``, "/spec/recordedAt"},
		{`"claim":7`, ``, "/spec/claim"},
		{`"inDoubt":true`, `"attempts":4294967296,`, "/status/attempts"},
	} {
		var list VolumeProvisioningIntentList
		bad := `{"spec":{` + c.spec + `,"hold":true,"volumeHandle":"vol-1"},"status":{` + c.status + `"phase":"Bound"},"metadata":{"name":"bad"}}`
		if err := json.Unmarshal([]byte(`{"items":[`+bad+`,{"spec":{"size":"1Gi"}}]}`), &list); err != nil {
			t.Fatalf("%s: %v", c.path, err)
		}
		intent, other := list.Items[0], list.Items[1]
		if !intent.Spec.Hold || intent.Spec.VolumeHandle != "vol-1" || intent.Status.Phase != PhaseBound || other.Unreadable != "" || other.Spec.Size.IsZero() {
			t.Errorf("%s: the rest is read as %+v", c.path, list.Items)
		}
		message := intent.Unreadable
		if !strings.Contains(message, "kubectl patch volumeintent bad ") || !strings.Contains(message, `"path":"`+c.path+`"`) ||
			strings.Contains(message, "--subresource=status") != (c.status != "") || len(message) > MaxMessageLength {
			t.Errorf("%s: the message is %.2000q", c.path, message)
		}
		if _, err := json.Marshal(intent.DeepCopy()); err == nil {
			t.Errorf("%s: the intent can be written back", c.path)
		}
	}
}

func TestEveryAcceptedTimeFormatIsRead(t *testing.T) {
	want := time.Date(2026, time.January, 5, 10, 0, 0, 500_000_000, time.UTC)
	for _, text := range []string{
		"2026-01-05T10:00:00.5Z", "2026-01-05T10:00:00.500000999Z", "2026-01-05t10:00:00.5z", "2026-01-05t04:30:00x5-05:30", "2026-01-06T16:00:00.5+30:00",
	} {
		var got time.Time
		if err := readTime([]byte(`"`+text+`"`), &got); err != nil || !got.Equal(want) {
			t.Errorf("%s is read as %v, %v", text, got, err)
		}
	}
}
