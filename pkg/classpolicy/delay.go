package classpolicy

import (
	"math"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// DelayOf reads the deletion delay in the annotations of a class or a PV. An empty
// value is invalid too: whoever wrote the key wanted the volume kept.
func DelayOf(annotations map[string]string) v1alpha1.Delay {
	value, found := annotations[v1alpha1.DeletionDelayAnnotation]
	if !found {
		return v1alpha1.Delay{}
	}
	delay, err := model.ParseDuration(strings.TrimSpace(value))
	return v1alpha1.Delay{Seconds: int32(min(math.Ceil(time.Duration(delay).Seconds()), math.MaxInt32)), Invalid: err != nil}
}

// Longest returns the delay that keeps a volume for as long as either does.
func Longest(a, b v1alpha1.Delay) v1alpha1.Delay {
	return v1alpha1.Delay{Seconds: max(a.Seconds, b.Seconds), Invalid: a.Invalid || b.Invalid}
}

// Duration is the length of a delay.
func Duration(delay v1alpha1.Delay) time.Duration { return time.Duration(delay.Seconds) * time.Second }
