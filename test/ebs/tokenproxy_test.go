package ebs_test

import (
	"bytes"
	"context"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
)

const mismatchCode = "IdempotentParameterMismatch"

// tokenProxy gives CreateVolume the idempotency that EC2 has and moto lacks. A client token that comes again
// gets its first answer, unless the parameters differ or its volume has been deleted: those are mismatches.
type tokenProxy struct {
	backend http.Handler

	mu        sync.Mutex
	creations map[string]creation // By client token.
	deleted   map[string]bool     // By volume ID.
	seen      traffic
	// held, if set, keeps back the answers about new volumes until it is closed.
	held chan struct{}
}

type creation struct {
	parameters string
	volumeID   string
	answer     answer
}

type answer struct {
	status int
	body   []byte
}

// traffic counts what has come of CreateVolume calls.
type traffic struct{ made, mismatches int }

func newTokenProxy(backend http.Handler) *tokenProxy {
	return &tokenProxy{backend: backend, creations: map[string]creation{}, deleted: map[string]bool{}}
}

func (p *tokenProxy) traffic() traffic {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

// holdNewVolumes lets volumes be made, and keeps the driver from hearing of them until release.
func (p *tokenProxy) holdNewVolumes() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = make(chan struct{})
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		close(p.held)
		p.held = nil
	}
}

func (p *tokenProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	var form url.Values
	if err == nil {
		form, err = url.ParseQuery(string(body))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// EC2 finishes a call whose sender has gone.
	onward := r.Clone(context.WithoutCancel(r.Context()))
	onward.Body = io.NopCloser(bytes.NewReader(body))

	reply, held := p.handle(onward, form)
	if held != nil {
		select {
		case <-held:
		case <-r.Context().Done():
		}
	}
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body) // The sender may be gone.
}

// handle takes one call at a time, so that two with one token cannot both make a volume.
func (p *tokenProxy) handle(r *http.Request, form url.Values) (_ answer, held <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	action, token := form.Get("Action"), form.Get("ClientToken")
	if first, used := p.creations[token]; used && action == "CreateVolume" {
		if first.parameters == canonical(form) && !p.deleted[first.volumeID] {
			return first.answer, nil
		}
		p.seen.mismatches++
		return answer{http.StatusBadRequest, []byte("<Response><Errors><Error><Code>" + mismatchCode +
			"</Code><Message>The token belongs to another request.</Message></Error></Errors></Response>")}, nil
	}

	recorder := httptest.NewRecorder()
	p.backend.ServeHTTP(recorder, r)
	reply := answer{recorder.Code, recorder.Body.Bytes()}
	switch {
	case reply.status != http.StatusOK:
	case action == "DeleteVolume":
		p.deleted[form.Get("VolumeId")] = true
	case action == "CreateVolume":
		var volume struct {
			ID string `xml:"volumeId"`
		}
		if err := xml.Unmarshal(reply.body, &volume); err != nil {
			return answer{http.StatusBadGateway, []byte(err.Error())}, nil
		}
		if token != "" {
			p.creations[token] = creation{canonical(form), volume.ID, reply}
		}
		p.seen.made++
		return reply, p.held
	}
	return reply, nil
}

// canonical files each tag under its key, since the driver numbers its tags in a new order for each call.
func canonical(form url.Values) string {
	parameters := maps.Clone(form)
	for field := range form {
		if tag, isKey := strings.CutSuffix(field, ".Key"); isKey {
			parameters.Set("tag:"+form.Get(field), form.Get(tag+".Value"))
			parameters.Del(field)
			parameters.Del(tag + ".Value")
		}
	}
	return parameters.Encode()
}
