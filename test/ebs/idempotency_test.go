package ebs_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// Every other result here rests on these rules.
func TestTheProxyHonoursClientTokens(t *testing.T) {
	calls := 0
	proxy := newTokenProxy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("DryRun") != "" {
			http.Error(w, "DryRunOperation", http.StatusPreconditionFailed)
			return
		}
		calls++
		fmt.Fprintf(w, "<Response><volumeId>vol-%d</volumeId></Response>", calls)
	}))
	create := func(token, size string, tags ...string) string {
		form := "Action=CreateVolume&ClientToken=" + token + "&Size=" + size
		for i, tag := range tags {
			key, value, _ := strings.Cut(tag, "=")
			form += fmt.Sprintf("&TagSpecification.1.Tag.%[1]d.Key=%[2]s&TagSpecification.1.Tag.%[1]d.Value=%[3]s", i+1, key, value)
		}
		return form
	}
	for _, step := range []struct{ what, form, want string }{
		{"a call that fails", create("a", "9") + "&DryRun=true", "DryRunOperation"},
		{"its token, still unused", create("a", "1", "x=1", "y=2"), "vol-1"},
		{"the same call", create("a", "1", "x=1", "y=2"), "vol-1"},
		{"the tags in another order", create("a", "1", "y=2", "x=1"), "vol-1"},
		{"other tags", create("a", "1", "x=2", "y=1"), mismatchCode},
		{"another size", create("a", "2", "x=1", "y=2"), mismatchCode},
		{"another token", create("b", "1", "x=1", "y=2"), "vol-2"},
		{"no token", create("", "1"), "vol-3"},
		{"no token again", create("", "1"), "vol-4"},
		{"a deletion", "Action=DeleteVolume&VolumeId=vol-1", "Response"},
		{"the deleted volume's token", create("a", "1", "x=1", "y=2"), mismatchCode},
		{"the other volume's token", create("b", "1", "x=1", "y=2"), "vol-2"},
	} {
		request, recorder := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(step.form)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		proxy.ServeHTTP(recorder, request)
		if got := recorder.Body.String(); !strings.Contains(got, step.want) {
			t.Errorf("%s: got %q, want %s", step.what, got, step.want)
		}
	}
	if got, want := proxy.traffic(), (traffic{made: 4, mismatches: 3}); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
}
