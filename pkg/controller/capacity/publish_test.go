package capacity

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDecide(t *testing.T) {
	now := time.Unix(1e9, 0)
	two := []*storagev1.CSIStorageCapacity{{ObjectMeta: metav1.ObjectMeta{Name: "older"}}, {ObjectMeta: metav1.ObjectMeta{Name: "newer"}}}
	for name, c := range map[string]struct {
		entry   *entry
		objects []*storagev1.CSIStorageCapacity
		want    changes
	}{
		"not wanted":              {nil, two, changes{remove: two}},
		"no object":               {&entry{}, nil, changes{create: true}},
		"just created":            {&entry{createdAt: now.Add(-time.Second)}, nil, changes{wait: cacheLag - time.Second}},
		"created, but never seen": {&entry{createdAt: now.Add(-cacheLag)}, nil, changes{create: true}},
		"a duplicate":             {&entry{createdAt: now}, two, changes{update: two[0], remove: two[1:]}},
	} {
		if diff := cmp.Diff(c.want, decide(c.entry, c.objects, now), cmp.AllowUnexported(changes{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
