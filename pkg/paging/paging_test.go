package paging

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
)

// server lists objects of some sizes. Its token is the index of the next.
type server struct {
	sizes    []int
	requests int
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	s.requests++
	from, _ := strconv.Atoi(request.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(request.URL.Query().Get("limit"))
	to, size := min(from+limit, len(s.sizes)), 0
	for _, one := range s.sizes[from:to] {
		size += one
	}
	return &http.Response{Header: http.Header{"Next": {strconv.Itoa(to)}}, Body: io.NopCloser(bytes.NewReader(make([]byte, size)))}, nil
}

func TestPagesAreSmallAndFew(t *testing.T) {
	small, large := slices.Repeat([]int{2_000}, 5_000), slices.Repeat([]int{250_000}, 500)
	for name, c := range map[string]struct {
		sizes             []int
		largest, requests int
	}{
		"ordinary objects":       {small, maxBytes, 10},
		"large ones among them":  {slices.Concat(small, large, small), maxBytes, 70},
		"one larger than a page": {[]int{1, 2 * maxBytes, 1}, 2 * maxBytes, 10},
	} {
		api := &server{sizes: c.sizes}
		bounded, left := Bound(api), 0
		for _, size := range c.sizes {
			left += size
		}
		for token := "0"; token != strconv.Itoa(len(c.sizes)); {
			response, err := bounded.RoundTrip(httptest.NewRequest(http.MethodGet, "/claims?limit=500&continue="+token, nil))
			if err != nil {
				t.Fatal(err)
			}
			size, _ := io.Copy(io.Discard, response.Body)
			response.Body.Close()
			if left, token = left-int(size), response.Header.Get("Next"); int(size) > c.largest {
				t.Errorf("%s: a page has %d bytes", name, size)
			}
		}
		if left != 0 || api.requests > c.requests {
			t.Errorf("%s: %d bytes are missing after %d requests", name, left, api.requests)
		}
	}
}
