// Package driver talks to a CSI driver. Only this package and package request
// use the types of the CSI specification.
//
// Every call has a deadline, at most one call is in flight for a volume name,
// and no error that leaves this package contains a secret or unbounded text.
package driver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/kubernetes-csi/csi-lib-utils/metrics"
	"github.com/kubernetes-csi/csi-lib-utils/protosanitizer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

const (
	dialTimeout = 30 * time.Second
	// An unpaged ListVolumes can be far larger than gRPC's default of 4 MiB.
	maxReplyBytes = 64 << 20
	maxLoggedText = 16 << 10
)

// Config says how to reach a driver.
type Config struct {
	// Socket is the path of the driver's Unix socket.
	Socket string
	// Timeout is the deadline of each call.
	Timeout time.Duration
	// PerNode asks the driver for its node's topology.
	PerNode bool
}

// Client is a connection to a driver. It reconnects when the driver restarts.
type Client struct {
	conn       *grpc.ClientConn
	controller csi.ControllerClient
	timeout    time.Duration
	info       Info
	metrics    metrics.CSIMetricsManager
	permit     func() error
	// inFlight is the set of volume names that have a call in flight.
	inFlight sync.Map
}

// Connect dials the driver, waits until it is ready, and asks what it can do.
func Connect(ctx context.Context, config Config) (*Client, error) {
	c := &Client{timeout: config.Timeout, permit: func() error { return nil }}
	var err error
	if c.conn, err = dial(ctx, config.Socket, c.intercept); err != nil {
		return nil, err
	}
	c.controller = csi.NewControllerClient(c.conn)
	if err := c.identify(ctx, config.PerNode); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// dial returns once the driver accepts a connection.
//
// It takes the place of csi-lib-utils' connection.Connect, which accepts no interceptor and always
// installs its own. That one logs the driver's errors and replies at -v=5 with any secret that the
// driver has echoed in them, and it encodes every reply as JSON even when nothing is logged.
func dial(ctx context.Context, socket string, interceptor grpc.UnaryClientInterceptor) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, MaxDelay: time.Second},
			MinConnectTimeout: dialTimeout,
		}),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithUnaryInterceptor(interceptor),
	)
	if err != nil {
		return nil, fmt.Errorf("dialling %s: %w", socket, err)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if !conn.WaitForStateChange(ctx, state) {
			err := fmt.Errorf("no CSI driver answered on %s within %s; check that the driver is running and that --csi-address names its socket", socket, dialTimeout)
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

// Close drops the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Info returns what the driver reported about itself.
func (c *Client) Info() Info { return c.info }

// Guard sets a check that runs right before each call that changes a volume. It
// must be set before the first such call.
func (c *Client) Guard(permit func() error) { c.permit = permit }

// intercept gives every call its deadline, masks secrets in its error, and logs and counts it.
func (c *Client) intercept(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var secrets map[string]string
	if withSecrets, ok := req.(interface{ GetSecrets() map[string]string }); ok {
		secrets = withSecrets.GetSecrets()
	}
	log := klog.FromContext(ctx).V(5)
	loggable := func(message fmt.Stringer) string { return text.Line(mask(message.String(), secrets), maxLoggedText) }
	if log.Enabled() {
		log.Info("CSI call", "method", method, "request", loggable(protosanitizer.StripSecrets(req)))
	}

	start := time.Now()
	err := sanitize(invoke(ctx, method, req, reply, conn, opts...), secrets)

	migrated, _ := ctx.Value(migratedKey{}).(bool)
	c.recordCall(method, migrated, err, time.Since(start))
	if log.Enabled() {
		log.Info("CSI reply", "method", method, "reply", loggable(protosanitizer.StripSecrets(reply)), "err", err)
	}
	return err
}
