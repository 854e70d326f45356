package main

import (
	"strings"
	"testing"
)

func TestAListingIsCountedOnce(t *testing.T) {
	counts, err := readRequests(strings.NewReader(`
{"stage":"ResponseComplete","verb":"list","requestURI":"/api/v1/persistentvolumes?limit=500"}
{"stage":"ResponseComplete","verb":"list","requestURI":"/api/v1/persistentvolumes?limit=500&continue=abc"}
{"stage":"ResponseStarted","verb":"watch","requestURI":"/api/v1/nodes?watch=true&sendInitialEvents=true"}
{"stage":"ResponseComplete","verb":"watch","requestURI":"/api/v1/nodes?watch=true&sendInitialEvents=true"}
{"stage":"ResponseStarted","verb":"watch","requestURI":"/api/v1/nodes?watch=true"}
{"stage":"ResponseComplete","verb":"li`))
	if got := counts.only("list").total(); err != nil || got != 2 {
		t.Errorf("got %v listings and %v, want a paged and a streamed one: %v", got, err, counts)
	}
}
