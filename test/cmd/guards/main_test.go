package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryEditApplies(t *testing.T) {
	for _, g := range allGuards {
		if _, err := g.remove("../../.."); err != nil {
			t.Errorf("%s: %v", g.name, err)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const program = "cmd/ledger-provisioner/main.go"
	root := t.TempDir()
	for name, content := range map[string]string{
		"go.mod": "module sample\n\ngo 1.26\n",
		program:  "package main\nconst tested, untested = 1, 2\nfunc main() { if tested != 1 { panic(0) } }\n",
		"cmd/ledger-provisioner/main_test.go": `package main
import ("os"; "os/exec"; "testing")
func TestUnit(t *testing.T) { if tested != 1 { t.Error("it is gone") } }
func TestBroken(t *testing.T) { t.Fail() }
func TestProgram(t *testing.T) { if exec.Command(os.Getenv("LEDGER_PROVISIONER")).Run() != nil { t.Fail() } }
`,
	} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ text, without, run, want string }{
		{"1, 2", "0, 2", "TestUnit", "ok    g: TestUnit: it is gone"},
		{"1, 2", "0, 2", "TestProgram", "ok    g: TestProgram"},
		{"1, 2", "1, 0", "TestUnit", "pass without it"},
		{"1, 2", "1,", "TestUnit", "syntax error"},
		{"1, 3", "0, 2", "TestUnit", "no longer applies"},
		{"1, 2", "0, 2", "TestBroken", "fails with the guard in place"},
		{"1, 2", "0, 2", "TestMissing", "no test"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			g := guard{"g", program, c.text, c.without, tests{suite{"./cmd/ledger-provisioner", c.run == "TestProgram"}, c.run}}
			err := run(t.Context(), &out, root, []guard{g}, "")
			if !strings.Contains(out.String(), c.want) || errors.Is(err, errUnproven) == strings.HasPrefix(c.want, "ok") {
				t.Errorf("got %q and the error %v", out.String(), err)
			}
		})
	}
}
