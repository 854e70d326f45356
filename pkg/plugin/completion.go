package plugin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
)

// completionTimeout keeps a cluster that is out of reach from freezing the shell.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // Only a misspelt flag name in this package gets here.
	}
}

func oneOf[Word ~string](words ...Word) cobra.CompletionFunc {
	var choices []string
	for _, word := range words {
		choices = append(choices, string(word))
	}
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

func offer(choices []string, typed string) ([]string, cobra.ShellCompDirective) {
	choices = slices.DeleteFunc(choices, func(choice string) bool {
		return !strings.HasPrefix(choice, typed) || !plainWord.MatchString(choice)
	})
	slices.Sort(choices)
	return slices.Compact(choices), cobra.ShellCompDirectiveNoFileComp
}

func (s *session) offerFromCluster(cmd *cobra.Command, typed string, choose func(context.Context, *cluster) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	c, err := s.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	choices, err := choose(ctx, c)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return offer(choices, typed)
}

// completeTargets offers the intents that a command applies to, and their claims once "pvc/" is typed.
func (s *session) completeTargets(applies func(record) bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		return s.offerFromCluster(cmd, typed, func(ctx context.Context, c *cluster) (targets []string, _ error) {
			found, err := c.survey(ctx)
			if err != nil {
				return nil, err
			}
			for _, r := range found.where(applies) {
				targets = append(targets, r.Name)
				if claim, here := strings.CutPrefix(r.claimName(), c.namespace+"/"); here && strings.HasPrefix(typed, "pvc/") {
					targets = append(targets, "pvc/"+claim)
				}
			}
			return slices.DeleteFunc(targets, func(target string) bool { return slices.Contains(given, target) }), nil
		})
	}
}

func (s *session) completeDrivers(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return s.offerFromCluster(cmd, typed, func(ctx context.Context, c *cluster) (drivers []string, _ error) {
		intents, err := listAll[*intent](ctx, "intents", c.intents.List)
		for _, in := range intents {
			drivers = append(drivers, in.Spec.Driver)
		}
		return drivers, err
	})
}

func (s *session) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return s.offerFromCluster(cmd, typed, func(ctx context.Context, c *cluster) (names []string, _ error) {
		namespaces, err := listAll[*corev1.Namespace](ctx, "namespaces", c.kube.CoreV1().Namespaces().List)
		for _, namespace := range namespaces {
			names = append(names, namespace.Name)
		}
		return names, err
	})
}

func (s *session) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return offer(slices.Collect(maps.Keys(config.Contexts)), typed)
}
