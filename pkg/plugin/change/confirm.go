package change

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
)

// confirmFlags are the flags with which an operator confirms a change or asks for a dry run.
type confirmFlags struct {
	yes, dryRun bool
	format      output.Format
}

func (c *confirmFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "Do not ask for confirmation")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "List what would be done, and change nothing")
	cli.AddOutputFlag(cmd, &c.format)
}

// confirm asks a question, and returns nil only if the operator types one of the answers.
func confirm(ctx context.Context, s *cli.Session, question string, answers ...string) error {
	fmt.Fprint(s.ErrOut, question, " ")
	typed := make(chan string, 1)
	go func() {
		// If the input cannot be read, the answer is empty.
		answer, _ := bufio.NewReader(s.In).ReadString('\n')
		typed <- answer
	}()
	select {
	case answer := <-typed:
		if slices.Contains(answers, strings.ToLower(strings.TrimSpace(answer))) {
			return nil
		}
		if answer != "" {
			return errors.New("not confirmed; nothing was changed")
		}
		fmt.Fprintln(s.ErrOut)
		return errors.New("there is no input to confirm with, so nothing was changed; pass --yes to skip the question")
	case <-ctx.Done():
		fmt.Fprintln(s.ErrOut)
		return errors.New("interrupted; nothing was changed")
	}
}
