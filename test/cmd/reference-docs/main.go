// Command reference-docs copies the programs' --help output and the exporter's metrics into
// the marked sections of docs/reference. Run it from the root of the checkout.
//
// It does not use cobra/doc, which repeats kubectl's global flags under every
// command, with the home directory of whoever ran it as the default of --cache-dir.
// The Prometheus client has no documentation generator.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/volume-ledger/volume-ledger/pkg/exporter"
	"github.com/volume-ledger/volume-ledger/pkg/exportercmd"
	"github.com/volume-ledger/volume-ledger/pkg/options"
	"github.com/volume-ledger/volume-ledger/pkg/plugin"
)

func main() {
	if err := errors.Join(
		replaceSection("flags.md", "sidecar", codeBlock(options.Help())),
		replaceSection("flags.md", "exporter", codeBlock(exporterHelp())),
		replaceSection("commands.md", "commands", pluginCommands()),
		replaceSection("metrics.md", "metrics", metricsTable()),
	); err != nil {
		log.Fatal(err)
	}
}

func exporterHelp() string {
	command := exportercmd.New()
	command.InitDefaultVersionFlag()
	return command.UsageString()
}

func pluginCommands() string {
	// Each cut removes kubectl's flags.
	overview, _, _ := strings.Cut(runPlugin("--help"), "\nFlags:")
	page := codeBlock(overview)
	// Completion prints "name<TAB>description" for each command, and then a line with no tab.
	for line := range strings.Lines(runPlugin(cobra.ShellCompRequestCmd, "")) {
		if name, _, isCommand := strings.Cut(line, "\t"); isCommand && name != "help" {
			help, _, _ := strings.Cut(runPlugin(name, "--help"), "\nGlobal Flags:")
			page += "\n## " + name + "\n\n" + codeBlock(help)
		}
	}
	return page
}

func runPlugin(args ...string) string {
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	if plugin.Run(context.Background(), append([]string{"kubectl-volumeledger"}, args...), streams) != 0 {
		log.Fatalf("kubectl volumeledger %s: %s", strings.Join(args, " "), errOut)
	}
	return out.String()
}

func metricsTable() string {
	table := "| Metric | Labels | Meaning |\n|---|---|---|\n"
	for _, gauge := range exporter.Gauges() {
		table += fmt.Sprintf("| `%s` | %s | %s |\n", gauge.Name, cmp.Or(strings.Join(gauge.Labels, ", "), "none"), gauge.Help)
	}
	return table
}

func codeBlock(text string) string { return "```text\n" + strings.TrimSpace(text) + "\n```\n" }

// replaceSection replaces the text between a section's two markers.
func replaceSection(page, section, text string) error {
	begin := fmt.Appendf(nil, "<!-- Begin %s: written by `make generate` -->\n", section)
	end := fmt.Appendf(nil, "<!-- End %s -->\n", section)
	path := filepath.Join("docs", "reference", page)
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := bytes.Cut(old, begin)
	_, after, found := bytes.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s needs the lines %q and %q", path, begin, end)
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%s%s\n%s\n%s%s", before, begin, text, end, after), 0o644)
}
