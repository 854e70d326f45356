package ebs_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
)

const (
	motoServerVariable = "MOTO_SERVER"
	awsCLIVariable     = "AWSCLI"

	region = "us-east-1"
)

// ec2Programs are the paths of moto's server and the AWS CLI.
type ec2Programs struct{ moto, cli string }

// findEC2Programs skips the test if one is not installed.
func findEC2Programs(t *testing.T) ec2Programs {
	t.Helper()
	find := func(program, variable string) string {
		t.Helper()
		path, err := exec.LookPath(cmp.Or(os.Getenv(variable), program))
		if err != nil && os.Getenv(variable) == "" {
			t.Skipf("put %s on PATH, or set %s to its path, to run this test", program, variable)
		}
		harness.Must(t, err)
		return path
	}
	return ec2Programs{moto: find("moto_server", motoServerVariable), cli: find("aws", awsCLIVariable)}
}

// ec2 is an empty account: a moto server of its own, behind a tokenProxy.
type ec2 struct {
	*tokenProxy
	// env points an AWS client at the account.
	env []string

	t   *testing.T
	cli string
}

func startEC2(t *testing.T, w *harness.World, programs ec2Programs) *ec2 {
	t.Helper()
	address, err := process.FreeAddress()
	harness.Must(t, err)
	host, port, err := net.SplitHostPort(address)
	harness.Must(t, err)
	proxy := newTokenProxy(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
	server := httptest.NewServer(proxy)
	t.Cleanup(func() {
		// Close would wait for an answer that a failed test still holds.
		server.CloseClientConnections()
		server.Close()
	})

	e := &ec2{tokenProxy: proxy, t: t, cli: programs.cli, env: []string{
		// The CLI reads aliases and models from ~/.aws, whatever the two variables say.
		"HOME=" + w.Dir, "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=" + region,
		"AWS_ENDPOINT_URL=" + server.URL, "AWS_EC2_ENDPOINT=" + server.URL, "AWS_SAGEMAKER_ENDPOINT=" + server.URL,
	}}
	w.StartProcess(process.Spec{
		Path: programs.moto, Args: []string{"--host", host, "--port", port},
		// The stock images take seconds to load, and bring snapshots of their own.
		Env: append([]string{"MOTO_EC2_LOAD_DEFAULT_AMIS=false"}, e.env...),
	})
	waitListening(w, "moto", "tcp", address)
	return e
}

func waitListening(w *harness.World, who, network, address string) {
	w.Eventually(who+" listens", func() error {
		conn, err := net.Dial(network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// run returns the JSON that `aws ec2` prints for the arguments.
func (e *ec2) run(args ...string) []byte {
	e.t.Helper()
	cmd := exec.CommandContext(e.t.Context(), e.cli, append([]string{"--output=json", "ec2"}, args...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), e.env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		e.t.Fatalf("aws ec2 %q: %v: %s", args, err, &stderr)
	}
	return stdout
}

// volume is an entry of `aws ec2 describe-volumes`.
type volume struct {
	ID               string `json:"VolumeId"`
	SnapshotID       string `json:"SnapshotId"`
	AvailabilityZone string
	VolumeType       string
	Tags             []struct{ Key, Value string }
}

// name is the one in the CreateVolume request, which the driver keeps in a tag.
func (v volume) name() string {
	for _, tag := range v.Tags {
		if tag.Key == "CSIVolumeName" {
			return tag.Value
		}
	}
	return ""
}

// volumes are all that the account has, by ID.
func (e *ec2) volumes() map[string]volume {
	e.t.Helper()
	var listing struct{ Volumes []volume }
	harness.Must(e.t, json.Unmarshal(e.run("describe-volumes"), &listing))
	byID := map[string]volume{}
	for _, v := range listing.Volumes {
		byID[v.ID] = v
	}
	return byID
}

// createSnapshot returns the ID of a new snapshot of the volume.
func (e *ec2) createSnapshot(volumeID string) (id string) {
	e.t.Helper()
	harness.Must(e.t, json.Unmarshal(e.run("create-snapshot", "--volume-id", volumeID, "--query", "SnapshotId"), &id))
	return id
}
