package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// ShiftClock makes the API server seem ahead, as it does from a node whose clock is
// slow: in the date of each answer, and in the times of a resource that is sent as
// JSON. It must be called before the first request.
func (p *API) ShiftClock(resource string, ahead time.Duration) {
	p.transport = shifted{next: p.transport, resource: resource, ahead: ahead}
}

type shifted struct {
	next     http.RoundTripper
	resource string
	ahead    time.Duration
}

func (s shifted) RoundTrip(request *http.Request) (*http.Response, error) {
	ofResource := strings.Contains(request.URL.Path, s.resource)
	if ofResource && request.ContentLength > 0 {
		request = request.Clone(request.Context())
		request.Body = shiftLines(request.Body, -s.ahead)
	}
	response, err := s.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Header.Set("Date", time.Now().Add(s.ahead).UTC().Format(http.TimeFormat))
	if ofResource {
		response.Body = shiftLines(response.Body, s.ahead)
	}
	return response, nil
}

const toTheSecond = "2006-01-02T15:04:05"

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// ShiftTimes moves every time in the JSON of API objects. The length stays the same.
func ShiftTimes(json []byte, by time.Duration) []byte {
	return timestamp.ReplaceAllFunc(json, func(text []byte) []byte {
		moment, _ := time.Parse(toTheSecond, string(text)) // Every match in an API object is a time.
		return moment.Add(by).AppendFormat(nil, toTheSecond)
	})
}

// shiftLines goes by lines, since a watch never ends.
func shiftLines(body io.ReadCloser, by time.Duration) io.ReadCloser {
	out, in := io.Pipe()
	go func() {
		defer body.Close()
		for lines := bufio.NewReader(body); ; {
			line, end := lines.ReadBytes('\n')
			_, closed := io.Copy(in, bytes.NewReader(ShiftTimes(line, by)))
			if end != nil || closed != nil {
				in.CloseWithError(end)
				return
			}
		}
	}()
	return out
}
