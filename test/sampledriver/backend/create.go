package backend

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Request asks for a volume.
type Request struct {
	Name string
	// Size and Limit bound the volume's size; 0 leaves that side open.
	Size, Limit int64
	Source      Source
	// Preferred and Requisite are zones.
	Preferred, Requisite []string
	Parameters, Mutable  map[string]string
	Secrets              map[string]string
}

// Attempt is a create that has begun. It must be finished or abandoned, once.
type Attempt struct {
	request Request
	locked  bool
	// sawNothing is the stale lookup of a driver with no lock.
	sawNothing bool
}

// Create is Begin and Finish with nothing in between.
func (b *Backend) Create(r Request, now time.Time) (Volume, []Change, error) {
	attempt, err := b.Begin(r)
	if err != nil {
		return Volume{}, nil, err
	}
	return b.Finish(attempt, now)
}

// Begin starts a create. Until that ends, others for the same name are Aborted.
func (b *Backend) Begin(r Request) (Attempt, error) {
	if b.Config.Modes.NoLock {
		return Attempt{request: r, sawNothing: len(b.names[r.Name]) == 0}, nil
	}
	if b.creating[r.Name] {
		return Attempt{}, status.Errorf(codes.Aborted, "volume %q is already being created", r.Name)
	}
	b.creating[r.Name] = true
	return Attempt{request: r, locked: true}, nil
}

// Abandon ends a create with no effect.
func (b *Backend) Abandon(a Attempt) {
	if a.locked {
		delete(b.creating, a.request.Name)
	}
}

// Finish ends a create, and returns the volume as the driver would report it.
// There can be changes even with an error.
func (b *Backend) Finish(a Attempt, now time.Time) (Volume, []Change, error) {
	b.Abandon(a)
	r, modes := a.request, b.Config.Modes
	if err := b.precheck(r); err != nil {
		return Volume{}, nil, err
	}
	if modes.ImportID != "" {
		v, err := b.existing(modes.ImportID)
		return b.report(v), nil, err
	}
	zones := b.candidateZones(r)
	var found []Volume
	if !a.sawNothing {
		found = b.lookUp(r.Name, zones, now)
	}

	switch {
	case len(found) > 1 && modes.NoLock:
		return Volume{}, nil, status.Errorf(codes.Internal, "%d volumes are named %q", len(found), r.Name)
	case len(found) == 0 && modes.ForgetOnConflict && b.spent[r.Name]:
		return b.conflict(r.Name)
	case len(found) == 0:
		return b.allocate(r, zones, now)
	}

	v := found[len(found)-1]
	if modes.DestructiveReplay {
		destroyed := b.destroy(v)
		v, created, err := b.allocate(r, zones, now)
		return v, append(destroyed, created...), err
	}
	if modes.EchoTopology && len(zones) > 0 {
		v.Zone = zones[0]
	}
	if !b.satisfies(v, r) {
		return b.conflict(r.Name)
	}
	return b.report(v), nil, nil
}

// precheck makes the checks that come before any look for the volume.
func (b *Backend) precheck(r Request) error {
	modes := b.Config.Modes
	switch {
	case r.Size < 0 || r.Limit < 0 || r.Limit > 0 && r.Limit < r.Size:
		return status.Errorf(codes.InvalidArgument, "no size lies between %d and %d", r.Size, r.Limit)
	case modes.Reply == ReplyErrorEchoesSecret:
		return status.Errorf(codes.Internal, "cannot log in with %v", r.Secrets)
	case modes.Reply == ReplyHugeError:
		return status.Error(codes.Internal, strings.Repeat("backend failure ", 16<<10))
	case modes.AlwaysAborted:
		return status.Errorf(codes.Aborted, "volume %q is not ready yet", r.Name)
	case modes.NeedsClaim != codes.OK && b.lostClaims[r.Name]:
		return status.Errorf(modes.NeedsClaim, "found no claim for volume %q", r.Name)
	}
	if err := b.checkSecret(r.Secrets); err != nil && modes.SecretsFirst {
		return err
	}
	if _, err := b.sourceSize(r.Source); err != nil && modes.SourceFirst {
		return err
	}
	return b.checkMutable(r.Mutable)
}

// candidateZones lists where the volume may go, best first. It is [""] when
// neither the backend nor the request has zones.
func (b *Backend) candidateZones(r Request) []string {
	zones := slices.Concat(r.Preferred, r.Requisite)
	if len(zones) == 0 {
		zones = slices.Clone(b.Config.Zones)
	}
	if len(zones) == 0 {
		return []string{""}
	}
	zones = slices.DeleteFunc(zones, func(zone string) bool { return !b.hasZone(zone) })
	if b.Config.Modes.NamesPerZone && len(zones) > 0 {
		pick := 0
		if len(r.Preferred) == 0 {
			pick = b.random.IntN(len(zones))
		}
		return zones[pick : pick+1]
	}
	return zones
}

func (b *Backend) lookUp(name string, zones []string, now time.Time) []Volume {
	modes := b.Config.Modes
	var found []Volume
	for _, id := range b.names[name] {
		v := b.volumes[id]
		forgotten := modes.ForgetNamesAfter > 0 && now.Sub(v.Created) >= modes.ForgetNamesAfter
		elsewhere := modes.NamesPerZone && !slices.Contains(zones, v.Zone)
		if !forgotten && !elsewhere {
			found = append(found, v)
		}
	}
	return found
}

func (b *Backend) satisfies(v Volume, r Request) bool {
	inZone := len(r.Requisite) == 0 || slices.Contains(r.Requisite, v.Zone)
	if b.Config.Modes.ForgetOnConflict && len(r.Preferred) > 0 {
		// To such a driver the zone it would pick is one of the parameters.
		inZone = v.Zone == r.Preferred[0] || inZone && b.Available(r.Preferred[0]) < v.Size
	}
	return inZone && v.AskedSize >= r.Size && (r.Limit == 0 || v.Size <= r.Limit) &&
		v.AskedSource == r.Source && maps.Equal(v.Parameters, r.Parameters)
}

func (b *Backend) conflict(name string) (Volume, []Change, error) {
	var changes []Change
	if b.Config.Modes.ForgetOnConflict {
		changes = b.commit(Change{Kind: NameForgotten, Name: name})
	}
	return Volume{}, changes, status.Errorf(codes.AlreadyExists, "the name %q was used for a different request", name)
}

func (b *Backend) allocate(r Request, zones []string, now time.Time) (Volume, []Change, error) {
	modes := b.Config.Modes
	if err := b.checkSecret(r.Secrets); err != nil {
		return Volume{}, nil, err
	}
	least, err := b.sourceSize(r.Source)
	if err != nil {
		return Volume{}, nil, err
	}
	size := cmp.Or(r.Size, r.Limit, least, DefaultSize)
	if size < least {
		return Volume{}, nil, status.Errorf(codes.OutOfRange, "%d bytes cannot hold a source of %d", size, least)
	}
	at := slices.IndexFunc(zones, func(zone string) bool { return b.Available(zone) >= size })
	if at < 0 {
		return Volume{}, nil, status.Errorf(codes.ResourceExhausted, "no allowed zone has %d bytes free", size)
	}

	v := Volume{
		Name: r.Name, Zone: zones[at], Size: size, Source: r.Source, AskedSize: size, AskedSource: r.Source,
		Parameters: maps.Clone(r.Parameters), Mutable: maps.Clone(r.Mutable), Created: now,
	}
	v.ID, v.Serial = b.newID(v)
	if known, taken := b.volumes[v.ID]; taken {
		// An ID that is made of the name finds a volume whose name was forgotten.
		return b.report(known), nil, nil
	}
	v.Folder = b.folder(v)
	switch modes.Reply {
	case ReplyTooSmall:
		v.Size /= 2
	case ReplySourceIgnored:
		v.Source = Source{}
	case ReplyOversizedID:
		v.ID += strings.Repeat("f", 64<<10-len(v.ID))
	default:
	}
	changes := b.commit(Change{Kind: VolumeCreated, Volume: &v})
	if modes.CreateThenInternal {
		return Volume{}, changes, status.Errorf(codes.Internal, "lost track of the operation that creates %q", r.Name)
	}
	return b.report(v), changes, nil
}

func (b *Backend) report(v Volume) Volume {
	switch b.Config.Modes.Reply {
	case ReplyNoVolume:
		return Volume{}
	case ReplyEmptyID:
		v.ID = ""
	default:
	}
	return v
}

func (b *Backend) sourceSize(s Source) (int64, error) {
	switch {
	case s.VolumeID != "":
		v, err := b.existing(s.VolumeID)
		return v.Size, err
	case s.SnapshotID != "":
		snapshot, ok := b.snapshots[s.SnapshotID]
		if !ok {
			return 0, status.Errorf(codes.NotFound, "there is no snapshot %q", s.SnapshotID)
		}
		return snapshot.Size, nil
	}
	return 0, nil
}

func (b *Backend) checkSecret(given map[string]string) error {
	for key, value := range b.Config.Secret {
		if given[key] == value {
			continue
		}
		code := codes.Unauthenticated
		if b.Config.Modes.SecretsFirst {
			code = codes.InvalidArgument
		}
		return status.Error(code, "the secret is missing or wrong")
	}
	return nil
}

func (b *Backend) checkMutable(parameters map[string]string) error {
	for key := range parameters {
		if known := b.Config.MutableKeys; len(known) > 0 && !slices.Contains(known, key) {
			return status.Errorf(codes.InvalidArgument, "mutable parameter %q is not one of %q", key, known)
		}
	}
	return nil
}
