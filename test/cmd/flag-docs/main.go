// Command flag-docs writes the reference page of the sidecar's flags to the file that it is given.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/volume-ledger/volume-ledger/pkg/options"
)

const introduction = `<!-- Generated from pkg/options by "make generate". DO NOT EDIT. -->

# Sidecar flags

ledger-provisioner takes the flags, feature gates and environment variables of csi-provisioner v6.3. The flags under
[Orphans and audit](#orphans-and-audit), --intent-api-qps and --intent-api-burst are new, and --kube-api-qps and
--kube-api-burst have higher defaults.

Long names take two dashes; -v and -h take one. A boolean takes its value after an equals sign, as in
--leader-election=false. The exit code is 2 for a command line that cannot be parsed, and 1 for a value that cannot be used.

These are accepted with a warning in the log, and have no effect: klog's retired flags, such as --logtostderr; the retired gate
HonorPVReclaimPolicy; the gates of Kubernetes' API server libraries, and AllBeta; and words that are not flags.
`

// A flag in running text, with its value if it has one.
var flagInText = regexp.MustCompile(`\B--?[a-z][a-z-]*(=\w+)?`)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: flag-docs FILE")
	}
	if err := os.WriteFile(os.Args[1], []byte(page()), 0o644); err != nil {
		log.Fatal(err)
	}
}

func page() string {
	var page strings.Builder
	page.WriteString(prose(introduction))
	var group string
	for _, flag := range options.Usage() {
		if flag.Group != group {
			group = flag.Group
			fmt.Fprintf(&page, "\n## %s\n\n| Flag | Default | Meaning |\n|---|---|---|\n", group)
		}
		fmt.Fprintf(&page, "| `--%s` | %s | %s |\n", flag.Name, code(flag.Default), prose(flag.Help))
	}
	page.WriteString("\n## Feature gates\n\n| Gate | Default | Meaning |\n|---|---|---|\n")
	for _, gate := range options.GateUsage() {
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", gate.Name, code(gate.Default), prose(gate.Help))
	}
	page.WriteString("\n## Environment variables\n\n| Variable | Meaning |\n|---|---|\n")
	for _, variable := range options.EnvironmentUsage() {
		fmt.Fprintf(&page, "| `%s` | %s |\n", variable.Name, prose(variable.Help))
	}
	return page.String()
}

func prose(text string) string { return flagInText.ReplaceAllStringFunc(text, code) }

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
