package backend

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Insert adds a volume as if someone else had made it, whatever the modes and
// the capacity. An empty ID, Name or Size is filled in.
func (b *Backend) Insert(v Volume, now time.Time) (Volume, []Change, error) {
	if _, taken := b.volumes[v.ID]; taken {
		return Volume{}, nil, status.Errorf(codes.AlreadyExists, "volume %q exists", v.ID)
	}
	if _, err := b.sourceSize(v.Source); err != nil {
		return Volume{}, nil, err
	}
	v.Folder, v.Serial = b.nextID("vol")
	v.ID = cmp.Or(v.ID, v.Folder)
	v.Name = cmp.Or(v.Name, "inserted-"+v.Folder)
	v.Size = cmp.Or(v.Size, DefaultSize)
	v.AskedSize, v.AskedSource, v.Created = v.Size, v.Source, now
	return v, b.commit(Change{Kind: VolumeCreated, Volume: &v}), nil
}

// Delete destroys a volume. An unknown ID is a success, as CSI demands.
func (b *Backend) Delete(id string, secrets map[string]string) ([]Change, error) {
	if b.Config.Modes.DeleteSkippedWithoutSecret && len(secrets) == 0 {
		return nil, nil
	}
	_, exists := b.volumes[id]
	if err := b.checkSecret(secrets); err != nil && (exists || b.Config.Modes.SecretsFirst) {
		return nil, err
	}
	return b.Remove(id)
}

// Remove is Delete as the backend's administrator does it, who needs no secret.
func (b *Backend) Remove(id string) ([]Change, error) {
	v, exists := b.volumes[id]
	if !exists {
		return nil, nil
	}
	if v.AttachedTo != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "the volume is attached to node %q", v.AttachedTo)
	}
	changes := b.destroy(v)
	if b.Config.Modes.ForgetOnConflict {
		changes = append(changes, b.commit(Change{Kind: NameSpent, Name: v.Name})...)
	}
	return changes, nil
}

func (b *Backend) destroy(v Volume) []Change {
	changes := b.commit(Change{Kind: VolumeDestroyed, Volume: &v})
	changes[0].Wiped = slices.Clone(b.folders[v.Folder])
	return changes
}

// Attach records that a volume is attached to a node, or with "" to none.
func (b *Backend) Attach(id, node string) ([]Change, error) {
	v, err := b.existing(id)
	if err != nil {
		return nil, err
	}
	v.AttachedTo = node
	return b.commit(Change{Kind: VolumeUpdated, Volume: &v}), nil
}

// Modify sets some of a volume's mutable parameters.
func (b *Backend) Modify(id string, mutable map[string]string) ([]Change, error) {
	v, err := b.existing(id)
	if err != nil {
		return nil, err
	}
	if err := b.checkMutable(mutable); err != nil {
		return nil, err
	}
	v.Mutable = merged(v.Mutable, mutable)
	return b.commit(Change{Kind: VolumeUpdated, Volume: &v}), nil
}

func (b *Backend) existing(id string) (Volume, error) {
	v, ok := b.volumes[id]
	if !ok {
		return v, status.Errorf(codes.NotFound, "there is no volume %.128q", id)
	}
	return v, nil
}
