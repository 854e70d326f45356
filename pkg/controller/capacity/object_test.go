package capacity

import (
	"regexp"
	"strings"
	"testing"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

func TestManagedByFitsALabel(t *testing.T) {
	for length, want := range map[int]string{
		0:   `^external-provisioner$`,
		42:  `^external-provisioner-n{42}$`,
		43:  `^external-p-[0-9a-f]{8}-n{43}$`,
		52:  `^e-[0-9a-f]{8}-n{52}$`,
		53:  `^external-provisioner-[0-9a-f]{8}$`,
		253: `^external-provisioner-[0-9a-f]{8}$`,
	} {
		if got := managedBy(strings.Repeat("n", length)); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("a node name of %d characters gives %q, want %s", length, got, want)
		}
	}
}

func TestUpdatedCopyHasTheDriversFigures(t *testing.T) {
	object := updatedCopy(&storagev1.CSIStorageCapacity{}, &driver.Capacity{AvailableBytes: 4 << 30, MaxVolumeBytes: new(int64(1 << 30))}, nil)
	if kept := updatedCopy(object, nil, nil); kept.Capacity.String() != "4Gi" || kept.MaximumVolumeSize.String() != "1Gi" {
		t.Errorf("with no new figures from the driver the figures are %s and %s", kept.Capacity, kept.MaximumVolumeSize)
	}
	if full := updatedCopy(object, &driver.Capacity{AvailableBytes: -1}, nil); !full.Capacity.IsZero() || full.MaximumVolumeSize != nil {
		t.Errorf("for an overcommitted pool the figures are %s and %s", full.Capacity, full.MaximumVolumeSize)
	}
}
