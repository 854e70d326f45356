package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Listing is the disks of one file.
type Listing struct {
	name  string
	disks []*disk
	// backends are those whose tools wrote it. An empty list may not show that.
	backends []*backend
}

var errPVsAsDisks = errors.New("it has PersistentVolumes, not a backend's disks: give it with --pvs")

// maxIDBytes is several times the longest ID of any backend.
const maxIDBytes = 1024

// ReadListing reads what backends' own tools print. The name is for messages.
func ReadListing(name string, r io.Reader) (*Listing, error) {
	reader := &listingReader{Listing: Listing{name: name}, complete: map[*backend]bool{}}
	err := walk(r, reader)
	if err == nil {
		err = reader.finish()
	}
	switch {
	case err == nil:
		return &reader.Listing, nil
	case reader.current == nil || errors.Is(err, errPVsAsDisks):
		return nil, fileError(name, err, "Save all that the backend's command prints, with no query:\n"+Commands())
	default:
		return nil, fileError(name, err, "Save all that this prints, with no query and no limit:\n  "+reader.current.command)
	}
}

type listingReader struct {
	Listing
	// current is the backend of the last object, whose command an error gives.
	current *backend
	objects int
	// complete has the backends for which some disk shows that no query has dropped fields.
	complete map[*backend]bool
	// continued is the error to return if the next page does not come.
	continued error
	// source is the backend and region of the last disk. All pages of a listing have the same.
	source string
}

func (r *listingReader) object(o object) error {
	r.objects++
	if o.kind() == "PersistentVolume" || strings.Contains(string(o.fields["spec"]), `"persistentVolumeReclaimPolicy"`) {
		return errPVsAsDisks
	}
	i := slices.IndexFunc(backends, func(b *backend) bool { return slices.ContainsFunc(b.signature, o.has) })
	if i < 0 {
		return fmt.Errorf("object %d is no disk of a known backend, or a query has renamed its fields, which are: %s", r.objects, o.fieldNames())
	}
	b := backends[i]
	r.add(b)
	if lacking := slices.DeleteFunc(slices.Clone(b.required), o.has); len(lacking) > 0 {
		return fmt.Errorf("disk %d lacks %s", r.objects, strings.Join(lacking, ", "))
	}
	r.complete[b] = r.complete[b] || b.omitted == "" || o.has(b.omitted) || slices.ContainsFunc(b.incidental, o.has)

	d, err := b.read(o)
	switch {
	case err != nil:
		return fmt.Errorf("disk %d: %w", r.objects, err)
	case d == nil:
		return nil
	case d.id == "" || len(d.id) > maxIDBytes:
		return fmt.Errorf("disk %d has no ID, or one of more than %d bytes", r.objects, maxIDBytes)
	case d.bytes == 0:
		return fmt.Errorf("disk %d, %s, has no size that a disk can have", r.objects, d.id)
	case d.created.IsZero() && !b.undated:
		return fmt.Errorf("disk %d, %s, has no creation time", r.objects, d.id)
	}
	source := b.name + d.region
	if r.continued != nil && source != cmp.Or(r.source, source) {
		return r.continued
	}
	d.backend, r.source = b, source
	slices.Sort(d.clusters)
	d.clusters = slices.DeleteFunc(slices.Compact(d.clusters), func(name string) bool { return name == "" })
	r.disks = append(r.disks, d)
	return nil
}

func (r *listingReader) add(b *backend) {
	r.current = b
	if !slices.Contains(r.backends, b) {
		r.backends = append(r.backends, b)
	}
}

func (r *listingReader) page(p page) error {
	if p.listField == "Volumes" {
		r.add(&ebs)
		r.complete[&ebs] = true // The output of a query would not have this field.
	}
	r.continued = p.continued()
	if r.continued == nil {
		r.source = ""
	}
	return nil
}

func (r *listingReader) finish() error {
	for _, b := range r.backends {
		if !r.complete[b] {
			r.current = b
			return fmt.Errorf("no disk has the field %s, and others are lacking too, so a query has dropped it", b.omitted)
		}
	}
	return r.continued
}
