package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for generator, want := range map[string]string{
		"printf same >old":           "",
		"mkdir .bin && touch .bin/x": "",
		"printf other >old":          "\n  old",
		"rm old":                     "\n  old",
		"mkdir a && touch a/new":     "\n  a/new",
		"exit 3":                     "exit status 3",
	} {
		t.Run(generator, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "old"), []byte("same"), 0o644); err != nil {
				t.Fatal(err)
			}
			err := check(dir, []string{"sh", "-c", generator})
			if (err == nil) != (want == "") || err != nil && !strings.HasSuffix(err.Error(), want) {
				t.Errorf("got %v, want an error ending in %q (none if empty)", err, want)
			}
		})
	}
}
