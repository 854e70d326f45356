package plugin_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// reply is what the plugin printed, and how it ended.
type reply struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
}

// command runs in the world's folder, with a kubeconfig that is set to the world's namespace.
func (o *operator) command(args ...string) *exec.Cmd {
	o.t.Helper()
	cmd, err := o.Cluster.Command(o.t.Context(), "kubectl-volumeledger", args...)
	o.Must(err)
	if o.kubeconfig == "" {
		config, err := clientcmd.LoadFromFile(o.Cluster.Kubeconfig())
		o.Must(err)
		config.Contexts[config.CurrentContext].Namespace, o.kubeconfig = o.Namespace, filepath.Join(o.Dir, "operator.kubeconfig")
		o.Must(clientcmd.WriteToFile(*config, o.kubeconfig))
	}
	cmd.Dir, cmd.Env = o.Dir, append(cmd.Env, "KUBECONFIG="+o.kubeconfig)
	return cmd
}

// run gives the plugin no input.
func (o *operator) run(args ...string) reply {
	o.t.Helper()
	return o.capture(o.command(args...))
}

// ofDriver runs a command that would otherwise reach the other tests' drivers.
func (o *operator) ofDriver(command string, args ...string) reply {
	o.t.Helper()
	return o.run(append([]string{command, "--driver", o.DriverName}, args...)...)
}

func (o *operator) capture(cmd *exec.Cmd) reply {
	o.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	return o.ended(cmd, cmd.Run(), &stdout, &stderr)
}

func (o *operator) ended(cmd *exec.Cmd, err error, stdout, stderr *bytes.Buffer) reply {
	o.t.Helper()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		o.t.Fatal(err)
	}
	r := reply{o.t, cmd.Args[1:], stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	o.t.Logf("$ %s\n%s%s", strings.Join(r.args, " "), r.stdout, r.stderr)
	return r
}

// converse waits for the plugin's question, calls meanwhile, and then answers.
func (o *operator) converse(meanwhile func(), answer string, args ...string) reply {
	o.t.Helper()
	return o.interact(o.command(args...), meanwhile, answer+"\n", "[y/N] ", "data included: ")
}

// interact calls meanwhile, and then types the input, once standard error ends in one of the cues.
func (o *operator) interact(cmd *exec.Cmd, meanwhile func(), input string, cues ...string) reply {
	o.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	keyboard, inErr := cmd.StdinPipe()
	pipe, outErr := cmd.StderrPipe()
	o.Must(errors.Join(inErr, outErr, cmd.Start()))
	screen := bufio.NewReader(pipe)
	for !slices.ContainsFunc(cues, func(cue string) bool { return strings.HasSuffix(stderr.String(), cue) }) {
		next, err := screen.ReadByte()
		if err != nil {
			o.ended(cmd, cmd.Wait(), &stdout, &stderr)
			o.t.Fatalf("the plugin never printed any of %q", cues)
		}
		stderr.WriteByte(next)
	}
	meanwhile()
	if input != "" {
		_, inErr = io.WriteString(keyboard, input)
	}
	_, outErr = io.Copy(&stderr, screen)
	return o.ended(cmd, errors.Join(inErr, outErr, cmd.Wait()), &stdout, &stderr)
}

func nothing() {}

// want checks the exit status, and that each fragment was printed.
func (r reply) want(status int, fragments ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%q exited with %d, want %d", r.args, r.status, status)
	}
	for _, fragment := range fragments {
		if !strings.Contains(r.stdout+r.stderr, fragment) {
			r.t.Errorf("%q did not print %q", r.args, fragment)
		}
	}
	return r
}

func (r reply) without(fragments ...string) reply {
	r.t.Helper()
	for _, fragment := range fragments {
		if strings.Contains(r.stdout+r.stderr, fragment) {
			r.t.Errorf("%q printed %q", r.args, fragment)
		}
	}
	return r
}

func (r reply) wantStdout(want string) reply {
	r.t.Helper()
	if r.stdout != want {
		r.t.Errorf("%q printed %q, want %q", r.args, r.stdout, want)
	}
	return r
}

func decode[Report any](r reply) (report Report) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		r.t.Fatalf("the output of %q is not JSON alone: %v", r.args, err)
	}
	return report
}

type outcomes struct {
	Items []struct{ Name, Result, Message string }
}

// wantResults checks the result for each intent, by name.
func (r reply) wantResults(want map[string]string) {
	r.t.Helper()
	got := map[string]string{}
	for _, item := range decode[outcomes](r).Items {
		got[item.Name] = item.Result
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("the results of %q (-want +got):\n%s", r.args, diff)
	}
}

// as returns the flag that makes the plugin act as a user with these permissions and no others.
// The first rule must allow list on its first resource.
func (o *operator) as(user string, rules ...rbacv1.PolicyRule) string {
	o.t.Helper()
	o.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: o.Name(user)}, Rules: rules})
	return o.asHolderOf(o.Name(user), rules[0].Resources[0])
}

// asHolderOf returns the flag that makes the plugin act as a user who has only this ClusterRole.
// It waits until the user may list a resource that the role allows.
func (o *operator) asHolderOf(role, resource string) string {
	o.t.Helper()
	user := o.Name(role)
	o.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
	o.Eventually("the role is in force", func() error {
		_, err := o.Cluster.Kubectl(o.t.Context(), "auth", "can-i", "list", resource, "--as="+user)
		return err
	})
	return "--as=" + user
}
