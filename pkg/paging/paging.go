// Package paging bounds the pages of a list in bytes. The API server and client-go's pager
// count only objects, and anyone who may create a claim can make it a quarter of a megabyte.
package paging

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync"
)

const (
	// maxBytes is ample for 500 ordinary objects. Decoding a page takes several times its size.
	maxBytes = 4 << 20
	// shrink divides the limit. It is large, because each discarded page costs the API server work.
	shrink = 8
)

// Bound is for rest.Config.Wrap. It discards a page that turns out too large, and asks
// for fewer objects instead. Callers need not know: any page may be shorter than its limit.
func Bound(next http.RoundTripper) http.RoundTripper { return &transport{next: next} }

type transport struct {
	next http.RoundTripper
	// limits has, for each path, the limit that its last page suggests for the next.
	limits sync.Map
}

// WrappedRoundTripper lets client-go reach the connections.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	limit, _ := strconv.Atoi(query.Get("limit"))
	// The API server ignores the limit of a watch, and of a list with resourceVersion=0.
	if request.Method != http.MethodGet || limit <= 1 || query.Has("watch") || query.Get("resourceVersion") == "0" {
		return t.next.RoundTrip(request)
	}
	if suggested, ok := t.limits.Load(request.URL.Path); ok {
		limit = min(limit, suggested.(int))
	}
	for ; ; limit = max(limit/shrink, 1) {
		query.Set("limit", strconv.Itoa(limit))
		request = request.Clone(request.Context())
		request.URL.RawQuery = query.Encode()
		response, err := t.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		body := io.Reader(response.Body)
		if limit > 1 {
			body = io.LimitReader(body, maxBytes+1)
		}
		page, err := io.ReadAll(body)
		_ = response.Body.Close() // All that is wanted of it has been read.
		if err != nil {
			return nil, err
		}
		if limit > 1 && len(page) > maxBytes {
			continue
		}
		if len(page) < maxBytes/2 {
			limit *= 2
		}
		t.limits.Store(request.URL.Path, limit)
		response.Body = io.NopCloser(bytes.NewReader(page))
		return response, nil
	}
}
