package options

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/volume-ledger/volume-ledger/pkg/version"
)

const (
	envKubeconfig   = "KUBECONFIG"
	envPodNamespace = "POD_NAMESPACE"
	envNodeName     = "NODE_NAME"
	envNamespace    = "NAMESPACE"
	envPodName      = "POD_NAME"

	serviceAccountNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// Parse reads the arguments that follow the program's name, and the environment.
// Its errors are *ExitError, and name every unusable value at once. Only --help
// and --version write to out.
func Parse(args []string, getenv func(string) string, out io.Writer) (*Options, error) {
	return parse(args, getenv, out, serviceAccountNamespaceFile)
}

func parse(args []string, getenv func(string) string, out io.Writer, namespaceFile string) (*Options, error) {
	c := newCommandLine()
	if err := c.flags.Parse(args); err != nil {
		return nil, &ExitError{Code: 2, Err: fmt.Errorf("%w; --help lists the flags, whose long names take two dashes", err)}
	}
	switch {
	case c.help:
		return nil, printAndExit(out, Help())
	case c.version:
		return nil, printAndExit(out, os.Args[0]+" "+version.String()+"\n")
	}
	if words := c.flags.Args(); len(words) > 0 {
		c.warn("ignoring the arguments %q; a boolean flag takes its value after an equals sign, as in --leader-election=false", words)
	}

	c.readEnvironment(getenv, namespaceFile)
	c.resolveConnections()
	c.resolveProvisioning()
	c.resolveLedger()
	c.resolveElection()
	c.resolveCapacity()
	c.resolveNode()
	c.resolveHTTP()
	c.resolveLogging()
	c.resolveGates()
	if err := errors.Join(c.problems...); err != nil {
		return nil, &ExitError{Code: 1, Err: err}
	}
	return &c.Options, nil
}

func printAndExit(out io.Writer, text string) *ExitError {
	if _, err := io.WriteString(out, text); err != nil {
		return &ExitError{Code: 1, Err: err}
	}
	return &ExitError{Code: 0}
}

func (c *commandLine) readEnvironment(getenv func(string) string, namespaceFile string) {
	if path := getenv(envKubeconfig); path != "" {
		if c.Kubeconfig != "" && c.Kubeconfig != path {
			c.warn("ignoring --kubeconfig=%s, since %s is set to %s", c.Kubeconfig, envKubeconfig, path)
		}
		c.Kubeconfig = path
	}
	c.Node.Name = getenv(envNodeName)
	c.Capacity.Namespace = getenv(envNamespace)
	c.Capacity.PodName = getenv(envPodName)

	c.Election.Namespace = cmp.Or(c.Election.Namespace, getenv(envPodNamespace))
	if c.Election.Namespace == "" {
		text, _ := os.ReadFile(namespaceFile) // Outside a pod there is none.
		c.Election.Namespace = cmp.Or(strings.TrimSpace(string(text)), "default")
	}
}

func (c *commandLine) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *commandLine) fail(format string, args ...any) {
	c.problems = append(c.problems, fmt.Errorf(format, args...))
}

// require rejects a flag's value unless ok, and says what to do instead.
func (c *commandLine) require(ok bool, flag, advice string) {
	if !ok {
		c.fail("--%s cannot be %q: %s", flag, c.flags.Lookup(flag).Value.String(), advice)
	}
}

func (c *commandLine) requirePositive(ok bool, flag string) {
	c.require(ok, flag, "give a value above 0, such as the default, "+c.flags.Lookup(flag).DefValue)
}
