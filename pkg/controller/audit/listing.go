package audit

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const (
	pageSize = 500
	// These two end a listing that keeps returning new tokens. A page counts as empty
	// if it adds no volume.
	maxVolumes    = 250_000
	maxEmptyPages = 1000
)

var errTokenLoop = errors.New("the driver's page tokens form a loop")

// listing has the volumes of one complete ListVolumes, by the key of their handle.
type listing map[string]*driver.Volume

type lister interface {
	ListVolumes(ctx context.Context, maxEntries int32, token string) (volumes []driver.Volume, nextToken string, err error)
}

// list starts again when a token goes stale, as the CSI specification asks. Its
// last try sets no page size, since a driver may then need no tokens at all.
func list(ctx context.Context, from lister, driverName string) (listed listing, err error) {
	for _, size := range []int32{pageSize, pageSize, 0} {
		listed, err = listOnce(ctx, from, driverName, size)
		if status.Code(err) != codes.Aborted && !errors.Is(err, errTokenLoop) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("ListVolumes: %w", err)
	}
	return listed, nil
}

func listOnce(ctx context.Context, from lister, driverName string, size int32) (listing, error) {
	listed, tokens := listing{}, sets.New[string]()
	for token, emptyPages := "", 0; ; {
		page, next, err := from.ListVolumes(ctx, size, token)
		if err != nil {
			return nil, err
		}
		known := len(listed)
		for _, volume := range page {
			listed[volumeid.ID{Driver: driverName, Handle: volume.Handle}.Key()] = &volume
		}
		if len(listed) == known {
			emptyPages++
		}
		switch token = next; {
		case len(listed) > maxVolumes:
			return nil, fmt.Errorf("the driver lists more than %d volumes", maxVolumes)
		case token == "":
			return listed, nil
		case tokens.Has(token), emptyPages > maxEmptyPages:
			return nil, errTokenLoop
		}
		tokens.Insert(token)
	}
}
