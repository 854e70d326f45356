package classpolicy_test

import (
	"math"
	"testing"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

func TestADelayIsADurationOrKeepsTheVolume(t *testing.T) {
	for value, seconds := range map[string]int32{
		"90m": 5400, "24h": 86400, "7d": 604800, "1d12h": 129600, " 24h\r\n": 86400, "0": 0, "1ms": 1, "200y": math.MaxInt32,
		"": -1, "7": -1, "7 days": -1, "-1h": -1, "1.5h": -1, "7D": -1, "true": -1, "99999999999999999999d": -1,
	} {
		want := v1alpha1.Delay{Seconds: max(seconds, 0), Invalid: seconds < 0}
		if got := classpolicy.DelayOf(map[string]string{v1alpha1.DeletionDelayAnnotation: value}); got != want {
			t.Errorf("%q: got %+v, want %+v", value, got, want)
		}
	}
}
