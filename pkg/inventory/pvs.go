package inventory

import (
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// ReadPVs reads PersistentVolumes as kubectl prints them. It refuses a file that may lack some, because their
// disks would be reported as Unmatched.
func ReadPVs(name string, r io.Reader, savedAt time.Time) (*Cluster, error) {
	reader := &pvReader{}
	err := walk(r, reader)
	switch {
	case err != nil:
	case reader.continued != nil:
		err = reader.continued
	case len(reader.pvs) == 0 && !reader.provenEmpty:
		err = reader.noPVs()
	default:
		c := &Cluster{Name: name, ReadAt: savedAt, PVs: reader.pvs}
		if reader.beforePage < len(reader.pvs) {
			c.NotChecked = []string{"Any PV that " + name + " leaves out: it has single objects, not kubectl's list of all."}
		}
		return c, nil
	}
	return nil, fileError(name, err, "Save all that this prints, and check that it succeeds:\n  kubectl get pv --output json")
}

func (r *pvReader) noPVs() error {
	if r.otherKind != "" {
		return fmt.Errorf("it has the kind %s, not PersistentVolume", r.otherKind)
	}
	return errors.New("it has a list with no PersistentVolume, which kubectl also prints when it is refused. " +
		"If the cluster has none, leave the file out, or pass --no-cluster if it is the only one")
}

type pvReader struct {
	pvs     []*Reference
	objects int
	// beforePage is how many PVs there were when the last page ended.
	beforePage int
	// continued is the error for a page that said that more follow, and version is that page's.
	continued error
	version   string
	otherKind string
	// provenEmpty means that the list came straight from an API server, so an empty one can be trusted.
	provenEmpty bool
}

func (r *pvReader) object(o object) error {
	r.objects++
	// The API server gives the items of a list no kind.
	switch kind := o.kind(); {
	case !o.has("metadata") || kind == "Volume":
		return fmt.Errorf("object %d is no PersistentVolume, having the fields %s; a backend's listing goes with --disks", r.objects, o.fieldNames())
	case kind == "Status":
		return fmt.Errorf("it has an error of the API server: %.200s", o.fields["message"])
	case kind != "PersistentVolume" && kind != "":
		r.otherKind = kind
		return nil // As from `kubectl get pv,pvc`.
	}
	var pv corev1.PersistentVolume
	if err := o.decode(&pv); err != nil {
		return fmt.Errorf("object %d: %w", r.objects, err)
	}
	ref := FromPV(&pv)
	source := pv.Spec.PersistentVolumeSource
	hasDriver := source.CSI != nil || source.AWSElasticBlockStore != nil || source.GCEPersistentDisk != nil || source.Cinder != nil || source.RBD != nil
	// Such a PV would leave its disk Unmatched.
	if pv.Name == "" || source == (corev1.PersistentVolumeSource{}) || hasDriver && (ref.ID.Driver == "" || ref.ID.Handle == "") {
		return fmt.Errorf("object %d, %.253q, lacks its name, its driver or its volume's handle", r.objects, pv.Name)
	}
	// A stand-in PV is kept here, because the file cannot have the intent that would name its volume.
	r.pvs = append(r.pvs, ref)
	return nil
}

func (r *pvReader) page(p page) error {
	version, fromServer := p.lookUp("metadata.resourceVersion"), p.kind() == "PersistentVolumeList"
	switch {
	case r.continued != nil && version != r.version:
		return r.continued
	case p.fromYAML && p.kind() == "":
		return errors.New("it is incomplete: it ends before the line \"kind: List\"")
	case len(r.pvs) == r.beforePage && !fromServer:
		return r.noPVs()
	}
	r.beforePage, r.continued, r.version, r.provenEmpty = len(r.pvs), p.continued(), version, r.provenEmpty || fromServer
	return nil
}
