package inspect

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"time"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

// deletionHistory is the result of the command history, the newest last.
type deletionHistory struct {
	Items []deletedVolume `json:"items"`

	now time.Time
}

type deletedVolume struct {
	DeletedAt        time.Time               `json:"deletedAt"`
	Namespace        string                  `json:"namespace,omitempty"`
	Claim            string                  `json:"claim,omitempty"`
	Bytes            int64                   `json:"bytes"`
	Reason           ledgerv1.DeletionReason `json:"reason"`
	OrderedBy        string                  `json:"orderedBy,omitempty"`
	Why              string                  `json:"why"`
	StorageClass     string                  `json:"storageClass,omitempty"`
	Driver           string                  `json:"driver"`
	PersistentVolume string                  `json:"persistentVolume,omitempty"`
	Intent           string                  `json:"intent,omitempty"`
	VolumeHandle     string                  `json:"volumeHandle"`
	// Record is the name of the VolumeDeletion.
	Record string `json:"record"`
}

func newDeletedVolume(d *ledgerv1.VolumeDeletion) deletedVolume {
	spec := &d.Spec
	v := deletedVolume{
		DeletedAt: deletionTime(d).UTC(), Bytes: spec.Size.Value(),
		Reason: spec.Reason, OrderedBy: spec.OrderedBy, Why: whyDeleted(spec.Reason),
		StorageClass: spec.StorageClassName, Driver: spec.Driver, PersistentVolume: spec.PersistentVolumeName,
		Intent: spec.IntentName, VolumeHandle: spec.VolumeHandle, Record: d.Name,
	}
	if spec.Claim != nil {
		v.Namespace, v.Claim = spec.Claim.Namespace, spec.Claim.Name
	}
	return v
}

// whyDeleted returns a clause that can follow "because".
func whyDeleted(reason ledgerv1.DeletionReason) string {
	switch reason {
	case ledgerv1.DeletionReleased:
		return "its claim was deleted, and the reclaim policy was Delete"
	case ledgerv1.DeletionOrphaned:
		return "its claim was deleted before the volume was ever used"
	case ledgerv1.DeletionUnusable:
		return "the driver made a volume that its claim could not use"
	case ledgerv1.DeletionOrdered:
		return "an operator ordered it"
	default:
		return "the sidecar had a reason that this older plugin does not know"
	}
}

// describeDeletion says in one sentence when a volume was deleted, why, and on whose order.
func describeDeletion(d *ledgerv1.VolumeDeletion, now time.Time) string {
	v := newDeletedVolume(d)
	volume := "Volume " + v.VolumeHandle
	if v.Claim != "" {
		volume += " of claim " + v.claimName()
	}
	why := fmt.Sprintf("because %s (%s)", v.Why, v.Reason)
	switch {
	case v.Reason == ledgerv1.DeletionOrdered:
		why = "on the order of " + cmp.Or(v.OrderedBy, "an operator whose name was not recorded")
	case v.OrderedBy != "":
		why += ", on the order of " + v.OrderedBy
	}
	return output.Line(fmt.Sprintf("%s was deleted at %s, %s.", volume, output.TimeAndAge(v.DeletedAt, now), why))
}

func (v deletedVolume) claimName() string {
	if v.Claim == "" {
		return ""
	}
	return v.Namespace + "/" + v.Claim
}

func (h *deletionHistory) WriteText(out io.Writer) { h.write(out, false) }

func (h *deletionHistory) WriteWide(out io.Writer) { h.write(out, true) }

// write puts the handle in the last column, where a long one does not widen the other rows.
func (h *deletionHistory) write(out io.Writer, wide bool) {
	table := output.NewTable("DELETED", "CLAIM", "SIZE", "REASON", "ORDERED BY", "WHY", "CLASS", "DRIVER", "PV", "HANDLE")
	table.OnlyIfWide(wide, "CLASS", "DRIVER", "PV")
	for _, v := range h.Items {
		var size string
		if v.Bytes > 0 {
			size = output.Size(v.Bytes)
		}
		orderedBy := v.OrderedBy
		if orderedBy == "" && v.Reason == ledgerv1.DeletionOrdered {
			orderedBy = "<unknown>" // A dash would mean that there was no order.
		}
		table.Add(output.TimeAndAge(v.DeletedAt, h.now), v.claimName(), size, string(v.Reason), orderedBy, v.Why, v.StorageClass, v.Driver, v.PersistentVolume, v.VolumeHandle)
	}
	table.Print(out)
}

func (h *deletionHistory) CSVRows() [][]string {
	rows := [][]string{{
		"deletedAt", "namespace", "claim", "bytes", "reason", "orderedBy", "why",
		"storageClass", "driver", "persistentVolume", "intent", "volumeHandle", "record",
	}}
	for _, v := range h.Items {
		rows = append(rows, []string{
			v.DeletedAt.Format(time.RFC3339), v.Namespace, v.Claim, strconv.FormatInt(v.Bytes, 10), string(v.Reason), v.OrderedBy, v.Why,
			v.StorageClass, v.Driver, v.PersistentVolume, v.Intent, v.VolumeHandle, v.Record,
		})
	}
	return rows
}
