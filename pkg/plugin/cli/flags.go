package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

// formatFlag accepts only the formats that its command can print.
type formatFlag struct {
	value   *output.Format
	choices []output.Format
}

func (f formatFlag) String() string { return string(*f.value) }

func (f formatFlag) Type() string { return "format" }

func (f formatFlag) Set(value string) error {
	if !slices.Contains(f.choices, output.Format(value)) {
		return errors.New("use " + output.OrList(f.choices))
	}
	*f.value = output.Format(value)
	return nil
}

// AddOutputFlag adds --output, with the choices json and yaml.
func AddOutputFlag(cmd *cobra.Command, value *output.Format) {
	AddOutputChoices(cmd, value, "Print for scripts: ", output.JSON, output.YAML)
}

// AddOutputChoices adds --output. Its help is usage, followed by the choices.
func AddOutputChoices(cmd *cobra.Command, value *output.Format, usage string, choices ...output.Format) {
	cmd.Flags().VarP(formatFlag{value, choices}, "output", "o", usage+output.OrList(choices))
	CompleteFlag(cmd, "output", OneOf(choices...))
}

// AddDriverFlag adds --driver, and makes the command reject flags with empty values.
func AddDriverFlag(cmd *cobra.Command, s *Session, driver *string) {
	cmd.Flags().StringVar(driver, "driver", "", "Only this CSI driver")
	CompleteFlag(cmd, "driver", s.completeDrivers())
	cmd.PreRunE = RejectEmptyFlags
}

// RejectEmptyFlags fails for a flag with an empty value. Otherwise an unset shell variable would select more than was
// meant.
func RejectEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	check := func(flag *pflag.Flag) {
		empty := flag.Value.String() == ""
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			empty = len(list.GetSlice()) == 0 || slices.Contains(list.GetSlice(), "")
		}
		if flag.Changed && empty {
			err = fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		}
	}
	cmd.LocalFlags().VisitAll(check)
	check(cmd.Flag("namespace"))
	return err
}

// ParseName parses a flag's value of the form [NAMESPACE/]NAME.
func (s *Session) ParseName(flag, value string) (types.NamespacedName, error) {
	namespace, err := s.Namespace()
	name := types.NamespacedName{Namespace: namespace, Name: value}
	if before, after, qualified := strings.Cut(value, "/"); qualified {
		name = types.NamespacedName{Namespace: before, Name: after}
	}
	if err == nil && len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		err = fmt.Errorf("--%s %q is not of the form NAMESPACE/NAME", flag, value)
	}
	return name, err
}

// IgnoreNamespace tells the user that -n has no effect. It is for commands whose answer would mislead if it covered
// only one namespace.
func (s *Session) IgnoreNamespace(command string) {
	if *s.Flags.Namespace != "" {
		output.Linef(s.ErrOut, "Note: %s covers all namespaces, whatever -n says.", command)
	}
}
