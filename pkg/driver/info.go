package driver

import (
	"context"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/kubernetes-csi/csi-lib-utils/rpc"
	csitranslation "k8s.io/csi-translation-lib"
)

// Info is what a driver reports about itself at start-up.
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

// identify waits until the driver is ready, and then fills in c.info.
func (c *Client) identify(ctx context.Context, perNode bool) error {
	if err := rpc.ProbeForever(ctx, c.conn, c.timeout); err != nil {
		return fmt.Errorf("the driver failed Probe; see its log: %w", err)
	}
	var err error
	if c.info.Name, err = rpc.GetDriverName(ctx, c.conn); err != nil {
		return fmt.Errorf("the driver failed GetPluginInfo; see its log: %w", err)
	}
	// The error only says that the driver replaces no plugin.
	c.info.InTreePlugin, _ = csitranslation.New().GetInTreeNameFromCSIName(c.info.Name)
	c.metrics = newCallMetrics(c.info)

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
	services, err := rpc.GetPluginCapabilities(ctx, c.conn)
	if err != nil {
		return Capabilities{}, fmt.Errorf("the driver failed GetPluginCapabilities; see its log: %w", err)
	}
	rpcs, err := rpc.GetControllerCapabilities(ctx, c.conn)
	if err != nil {
		return Capabilities{}, fmt.Errorf("the driver failed ControllerGetCapabilities; check that --csi-address names its controller service: %w", err)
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
