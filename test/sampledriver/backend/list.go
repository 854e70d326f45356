package backend

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// listed is a volume's place in the listing. It lingers after the volume is
// destroyed, so that a deletion need not shift all later entries.
type listed struct {
	serial uint64
	id     string
}

func (b *Backend) compactOrder() {
	if len(b.send) > 2*len(b.volumes) {
		b.send = slices.DeleteFunc(b.send, func(entry listed) bool {
			return b.volumes[entry.id].Serial != entry.serial
		})
	}
}

// List returns a page of at most limit volumes (0: no limit) and the token of
// the next page, which is empty after the last.
func (b *Backend) List(token string, limit int) ([]Volume, string, error) {
	mode := b.Config.Modes.Listing
	if mode == ListUnimplemented {
		return nil, "", status.Error(codes.Unimplemented, "volumes cannot be listed")
	}
	from, err := strconv.ParseUint(cmp.Or(token, "0"), 10, 64)
	if err != nil || token != "" && mode == ListAborts {
		return nil, "", status.Errorf(codes.Aborted, "the token %q is not valid", token)
	}
	if token == "" {
		b.listings++
	}
	size := b.Config.PageSize
	if mode != "" {
		size = cmp.Or(size, 2)
	}
	page, next := b.page(from, min(cmp.Or(size, math.MaxInt), cmp.Or(limit, math.MaxInt)))

	switch {
	case mode == ListLoops:
		next = cmp.Or(next, "0")
	case mode == ListRepeats:
		first, _ := b.page(0, 1)
		page = append(page, first...)
	case mode == ListSkips && len(page) > 0:
		skip := b.listings % len(page)
		page = slices.Delete(page, skip, skip+1)
	}
	return page, next, nil
}

func (b *Backend) page(from uint64, size int) (page []Volume, next string) {
	start, _ := slices.BinarySearchFunc(b.send, from, func(entry listed, serial uint64) int {
		return cmp.Compare(entry.serial, serial)
	})
	for _, entry := range b.send[start:] {
		v := b.volumes[entry.id]
		if v.Serial != entry.serial {
			continue
		}
		if len(page) == size {
			return page, strconv.FormatUint(entry.serial, 10)
		}
		page = append(page, v)
	}
	return page, ""
}
