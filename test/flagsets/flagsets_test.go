package flagsets

import (
	"io"
	"strings"
	"testing"

	"github.com/volume-ledger/volume-ledger/pkg/options"
)

func TestEverySetParses(t *testing.T) {
	values := Values{Socket: "/test dir/csi.sock", Listen: "127.0.0.1:0", Namespace: "storage", Pod: "controller-0", Node: "node-1"}
	for _, set := range All() {
		t.Run(set.Driver, func(t *testing.T) {
			args, environ := set.Args(values), set.Environ(values)
			if all := strings.Join(append(environ, args...), " "); strings.Contains(all, "{") {
				t.Errorf("a placeholder is left in %s", all)
			}
			env := map[string]string{}
			for _, entry := range environ {
				name, value, _ := strings.Cut(entry, "=")
				env[name] = value
			}
			o, err := options.Parse(args, func(name string) string { return env[name] }, io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			if o.CSIAddress != values.Socket || o.Election.Namespace != values.Namespace || o.HTTP.Endpoint != "" && o.HTTP.Endpoint != values.Listen {
				t.Errorf("the set reaches beyond the test's values: %+v", o)
			}
			if want := strings.Count(set.Flags, "HonorPVReclaimPolicy"); len(o.Warnings) != want {
				t.Errorf("warnings are %q, want %d", o.Warnings, want)
			}
		})
	}
}
