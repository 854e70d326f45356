// Command install-tools puts the tools named by its arguments into .bin.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

func main() {
	if err := toolbox.Install(context.Background(), os.Stderr, os.Args[1:]...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
