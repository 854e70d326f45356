package cluster

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pageSize bounds how many whole objects are in memory during a list. Package paging
// makes the pages of large ones shorter.
const pageSize = 500

// EachPage lists the kind of an empty list uncached. Each page is a new
// object, so visit may keep its items. After an error the listing is incomplete.
func EachPage[L client.ObjectList](ctx context.Context, live client.Reader, empty L, visit func(L), filters ...client.ListOption) error {
	for token := ""; ; {
		page := empty.DeepCopyObject().(L)
		if err := live.List(ctx, page, append(slices.Clip(filters), client.Limit(pageSize), client.Continue(token))...); err != nil {
			return err
		}
		visit(page)
		if token = page.GetContinue(); token == "" {
			return nil
		}
	}
}
