package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

// Info is what a driver says of itself at start-up.
type Info struct {
	Name string
	// InTreePlugin is the plugin that the driver replaces, if any.
	InTreePlugin string
	Capabilities Capabilities
	// NodeSegment is the topology of this node. It is asked for in per-node mode only.
	NodeSegment map[string]string
}

// Capabilities are the features of a driver that matter to provisioning.
type Capabilities struct {
	// CreateDelete is true if there is a controller service that makes volumes.
	CreateDelete          bool
	Topology              bool
	Publish               bool
	Snapshot              bool
	Clone                 bool
	Modify                bool
	List                  bool
	Capacity              bool
	SingleNodeMultiWriter bool
}

// probe waits for a driver that is there but not yet ready.
func (c *Client) probe(ctx context.Context) error {
	identity := csi.NewIdentityClient(c.conn)
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		reply, err := identity.Probe(ctx, &csi.ProbeRequest{})
		if err != nil && status.Code(err) != codes.DeadlineExceeded {
			return false, fmt.Errorf("the driver failed Probe; see its log: %w", err)
		}
		ready := err == nil && (reply.GetReady() == nil || reply.GetReady().GetValue())
		if !ready {
			klog.FromContext(ctx).Info("Waiting for the driver to be ready")
		}
		return ready, nil
	})
}

func (c *Client) identify(ctx context.Context, perNode bool) error {
	plugin, err := csi.NewIdentityClient(c.conn).GetPluginInfo(ctx, &csi.GetPluginInfoRequest{})
	if err != nil {
		return fmt.Errorf("the driver failed GetPluginInfo; see its log: %w", err)
	}
	if plugin.GetName() == "" {
		return errors.New("the driver's GetPluginInfo has no name; the CSI specification requires one")
	}
	c.info.Name = plugin.GetName()
	// The error only says that the driver replaces no plugin.
	c.info.InTreePlugin, _ = csitranslation.New().GetInTreeNameFromCSIName(c.info.Name)
	c.calls = newCallMetrics(c.info)

	if c.info.Capabilities, err = c.capabilities(ctx); err != nil {
		return err
	}
	if perNode {
		node, err := csi.NewNodeClient(c.conn).NodeGetInfo(ctx, &csi.NodeGetInfoRequest{})
		if err != nil {
			return fmt.Errorf("the driver failed NodeGetInfo, which --node-deployment needs: %w", err)
		}
		c.info.NodeSegment = node.GetAccessibleTopology().GetSegments()
	}
	return nil
}

func (c *Client) capabilities(ctx context.Context) (Capabilities, error) {
	plugin, err := csi.NewIdentityClient(c.conn).GetPluginCapabilities(ctx, &csi.GetPluginCapabilitiesRequest{})
	if err != nil {
		return Capabilities{}, fmt.Errorf("the driver failed GetPluginCapabilities; see its log: %w", err)
	}
	services := map[csi.PluginCapability_Service_Type]bool{}
	for _, capability := range plugin.GetCapabilities() {
		services[capability.GetService().GetType()] = true
	}
	controller, err := c.controller.ControllerGetCapabilities(ctx, &csi.ControllerGetCapabilitiesRequest{})
	if err != nil {
		return Capabilities{}, fmt.Errorf("the driver failed ControllerGetCapabilities; check that --csi-address names its controller service: %w", err)
	}
	rpcs := map[csi.ControllerServiceCapability_RPC_Type]bool{}
	for _, capability := range controller.GetCapabilities() {
		rpcs[capability.GetRpc().GetType()] = true
	}
	return Capabilities{
		CreateDelete:          services[csi.PluginCapability_Service_CONTROLLER_SERVICE] && rpcs[csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME],
		Topology:              services[csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS],
		Publish:               rpcs[csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME],
		Snapshot:              rpcs[csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT],
		Clone:                 rpcs[csi.ControllerServiceCapability_RPC_CLONE_VOLUME],
		Modify:                rpcs[csi.ControllerServiceCapability_RPC_MODIFY_VOLUME],
		List:                  rpcs[csi.ControllerServiceCapability_RPC_LIST_VOLUMES],
		Capacity:              rpcs[csi.ControllerServiceCapability_RPC_GET_CAPACITY],
		SingleNodeMultiWriter: rpcs[csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER],
	}, nil
}
