package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// completionTimeout keeps a cluster that is out of reach from freezing the shell.
const completionTimeout = 5 * time.Second

// CompleteFlag sets the shell completion of a flag.
func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // Only a misspelt flag name in the plugin's own code gets here.
	}
}

// OneOf completes a fixed list of words.
func OneOf[Word ~string](words ...Word) cobra.CompletionFunc {
	var choices []string
	for _, word := range words {
		choices = append(choices, string(word))
	}
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// CompleteContexts completes the contexts of the kubeconfig.
func (s *Session) CompleteContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, err := s.Flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return completions(slices.Collect(maps.Keys(config.Contexts)), nil, typed)
}

// completions returns the choices that start with what is typed, are not given already, and need no quotes.
func completions(choices, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	choices = slices.DeleteFunc(choices, func(choice string) bool {
		return !strings.HasPrefix(choice, typed) || !output.IsPlainWord(choice) || slices.Contains(given, choice)
	})
	slices.Sort(choices)
	return slices.Compact(choices), cobra.ShellCompDirectiveNoFileComp
}

// CompleteFromCluster completes the words that list reads from the cluster.
func (s *Session) CompleteFromCluster(list func(ctx context.Context, c *volumes.Client, typed string) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		c, err := s.Connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		choices, err := list(ctx, c, typed)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return completions(choices, given, typed)
	}
}

// CompleteTargets completes the intents that a command applies to, and their claims once "pvc/" is typed.
func (s *Session) CompleteTargets(applies func(volumes.Volume) bool) cobra.CompletionFunc {
	return s.CompleteFromCluster(func(ctx context.Context, c *volumes.Client, typed string) (targets []string, _ error) {
		cluster, err := c.Read(ctx)
		if err != nil {
			return nil, err
		}
		for _, v := range cluster.Filter(applies) {
			targets = append(targets, v.Name)
			if claim, here := strings.CutPrefix(v.ClaimName(), c.Namespace+"/"); here && strings.HasPrefix(typed, "pvc/") {
				targets = append(targets, "pvc/"+claim)
			}
		}
		return targets, nil
	})
}

// completeDrivers completes the drivers that have an intent.
func (s *Session) completeDrivers() cobra.CompletionFunc {
	return s.CompleteFromCluster(func(ctx context.Context, c *volumes.Client, _ string) ([]string, error) {
		return volumes.ListAs(ctx, "intents", c.Intents.List, func(in *standing.Intent) string { return in.Spec.Driver })
	})
}

// CompleteNamespaces completes the cluster's namespaces.
func (s *Session) CompleteNamespaces() cobra.CompletionFunc {
	return s.CompleteFromCluster(func(ctx context.Context, c *volumes.Client, _ string) ([]string, error) {
		return volumes.ListAs(ctx, "namespaces", c.Kube.CoreV1().Namespaces().List, (*corev1.Namespace).GetName)
	})
}

// FirstArgumentOnly is for a command that takes a single argument.
func FirstArgumentOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(given) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, given, typed)
	}
}
