package docs_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// reader is a person who follows one page at a terminal.
type reader struct {
	// World is nil for a page that needs no cluster.
	*harness.World
	t    *testing.T
	page *page
	// dir is the working directory. It has the checkout's charts and docs, and takes the files that commands write.
	dir string
	env []string
	// names has pairs of a name in the page's examples and the name that it has in this test.
	names []string
}

// open fails the test at its end if a part of the page has not been used.
func open(t *testing.T, path string) *reader {
	t.Helper()
	r := &reader{t: t, page: parsePage(readFile(t, root, path)), dir: t.TempDir()}
	// A kubeconfig that is a folder keeps commands away from the developer's own clusters.
	r.env = append(os.Environ(), "KUBECONFIG="+r.dir)
	for _, folder := range []string{"charts", "docs"} {
		target, err := filepath.Abs(filepath.Join(root, folder))
		must(t, errors.Join(err, os.Symlink(target, filepath.Join(r.dir, folder))))
	}
	t.Cleanup(func() {
		if unused := r.page.unused(); len(unused) > 0 && !t.Failed() {
			t.Errorf("no test uses these parts of %s; use them, or put <!-- not run: REASON --> before their block:\n%s", path, strings.Join(unused, "\n"))
		}
	})
	return r
}

// openInCluster gives the reader a world, and the administrator's kubectl and helm. `go install` writes to goBin.
func openInCluster(t *testing.T, path, goBin string) *reader {
	t.Helper()
	r := open(t, path)
	r.World = harness.New(t)
	kubectl, err := r.Cluster.Command(t.Context(), "kubectl")
	must(t, err)
	searchPath := strings.Join([]string{goBin, filepath.Dir(kubectl.Path), os.Getenv("PATH")}, string(os.PathListSeparator))
	r.env = append(kubectl.Environ(), "GOBIN="+goBin, "PATH="+searchPath)
	r.names = []string{
		"shop", r.Namespace, "standard", r.Name("standard"), "ebs.csi.aws.com", r.DriverName,
		"kube-system", harness.SystemNamespace, "ebs-csi-controller-sa", harness.SidecarAccount,
	}
	return r
}

// rename says what a name in the page's examples stands for from now on.
func (r *reader) rename(example, actual string) {
	r.names = append([]string{example, actual}, r.names...)
}

func (r *reader) translate(text string) string { return strings.NewReplacer(r.names...).Replace(text) }

func (r *reader) take(language, prefix string) *snippet {
	r.t.Helper()
	s := r.page.find(language, prefix)
	if s == nil {
		r.t.Fatalf("the page has no %s block with %q", language, prefix)
	}
	s.used = true
	return s
}

func (r *reader) write(name, content string) {
	r.t.Helper()
	must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

// save writes the YAML block whose first line is a comment with the file's name.
func (r *reader) save(name string) {
	r.t.Helper()
	r.write(name, r.translate(r.take("yaml", "# "+name).text))
}

// result is what a command printed, on both streams, and how it ended.
type result struct {
	reader  *reader
	command *snippet
	output  string
	status  int
}

// run runs the page's next command that starts with the prefix, and expects it to succeed.
func (r *reader) run(prefix string) result {
	r.t.Helper()
	return r.answer(prefix, "")
}

// answer is run for a command that asks a question.
func (r *reader) answer(prefix, input string) result {
	r.t.Helper()
	return r.execute(r.take(commandLanguage, prefix), input).exits(0)
}

// runFailing is run for a command that should exit with the status.
func (r *reader) runFailing(prefix string, status int) result {
	r.t.Helper()
	return r.execute(r.take(commandLanguage, prefix), "").exits(status)
}

// check runs a command of the test's own, to see what the page's commands have done.
func (r *reader) check(command string) result {
	r.t.Helper()
	return r.execute(&snippet{text: command}, "").exits(0)
}

func (r *reader) execute(command *snippet, input string) result {
	r.t.Helper()
	line := r.translate(command.text)
	// A go command may have to compile its dependencies first.
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*harness.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdin = r.dir, r.env, strings.NewReader(input+"\n")
	if strings.HasPrefix(line, "go ") {
		cmd.Dir = root
	}
	printed, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		r.t.Fatal(err)
	}
	// A terminal would show the answer after the question.
	output := strings.Replace(string(printed), "[y/N] ", "[y/N] "+input+"\n", 1)
	r.t.Logf("$ %s\n%s", line, output)
	return result{r, command, output, cmd.ProcessState.ExitCode()}
}

func (res result) exits(status int) result {
	res.reader.t.Helper()
	if res.status != status {
		res.reader.t.Fatalf("%q exited with %d, want %d", res.command.text, res.status, status)
	}
	return res
}

// prints checks for fragments, which may use the page's example names.
func (res result) prints(fragments ...string) result {
	res.reader.t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(res.output, res.reader.translate(fragment)) {
			res.reader.t.Errorf("%q did not print %q", res.command.text, fragment)
		}
	}
	return res
}

func (res result) omits(fragments ...string) result {
	res.reader.t.Helper()
	for _, fragment := range fragments {
		if strings.Contains(res.output, res.reader.translate(fragment)) {
			res.reader.t.Errorf("%q printed %q", res.command.text, fragment)
		}
	}
	return res
}

// asShown compares the output with the next text block after the command that has not been compared yet.
func (res result) asShown() result {
	r := res.reader
	r.t.Helper()
	shown := r.page.outputOf(res.command)
	if shown == nil {
		r.t.Fatalf("the page shows no output after %q", res.command.text)
	}
	shown.used = true
	if !shows(res.output, r.translate(shown.text)) {
		r.t.Errorf("%q did not print what the page shows:\n%s", res.command.text, shown.text)
	}
	return res
}
