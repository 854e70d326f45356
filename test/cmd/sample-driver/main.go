// Command sample-driver is a CSI driver for tests, whose volumes are folders.
// Package sampledriver starts and controls it.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/server"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "sample-driver:", err)
		os.Exit(1)
	}
}

func run() error {
	dir := flag.String("dir", "", "folder for volumes, snapshots and the journal (required)")
	socket := flag.String("socket", "", "Unix socket on which to serve CSI (required)")
	control := flag.String("control-socket", "", "Unix socket on which tests control the driver")
	configFile := flag.String("config", "", "JSON file with a server.Config")
	flag.Parse()
	if *dir == "" || *socket == "" {
		return errors.New("--dir and --socket are required")
	}

	var config server.Config
	if *configFile != "" {
		text, err := os.ReadFile(*configFile)
		if err != nil {
			return err
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&config); err != nil {
			return fmt.Errorf("read %s: %w", *configFile, err)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return server.Run(ctx, config, *dir, *socket, *control)
}
