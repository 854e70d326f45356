package cli

import (
	"fmt"
	"strings"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

// DisplayName is how a user calls the plugin.
const DisplayName = "kubectl volumeledger"

// Invocation is the start of each command that the plugin suggests. It repeats the flags that chose the cluster, so
// that a pasted command does not reach another one.
type Invocation string

// Invocation returns that of this session.
func (s *Session) Invocation() Invocation {
	words := []string{DisplayName}
	for _, flag := range []struct{ name, value string }{
		{"kubeconfig", *s.Flags.KubeConfig}, {"context", *s.Flags.Context},
		{"cluster", *s.Flags.ClusterName}, {"server", *s.Flags.APIServer},
	} {
		if flag.value != "" {
			words = append(words, "--"+flag.name+"="+output.ShellQuote(flag.value))
		}
	}
	return Invocation(strings.Join(words, " "))
}

// Kubectl is the start of one of kubectl's own commands, for the same cluster.
func (i Invocation) Kubectl() string { return "kubectl" + strings.TrimPrefix(string(i), DisplayName) }

// AllowOrphanDeletion is the command by which an administrator states that each volume of a class has its own data.
func (i Invocation) AllowOrphanDeletion(class string) string {
	return fmt.Sprintf("%s annotate storageclass %s %s=Delete --overwrite", i.Kubectl(), output.ShellQuote(class), ledgerv1.OrphanPolicyAnnotation)
}

// ClaimFlags are the flags with which restore creates a claim.
func ClaimFlags(ref *ledgerv1.ClaimReference) string {
	return " -n " + output.ShellQuote(ref.Namespace) + " --claim " + output.ShellQuote(ref.Name)
}
