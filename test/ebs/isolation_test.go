package ebs_test

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/process"
)

// isolatedVariable marks the second run of the test binary, which is the one inside the namespace.
const isolatedVariable = "EBS_TEST_ISOLATED"

// rerunIsolated runs the test binary again in a new network namespace, and returns its exit status.
// A running Go program cannot move there, since a namespace belongs to one thread.
func rerunIsolated() int {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(withoutCloudSettings(os.Environ()), isolatedVariable+"=true")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		// Being root of a user namespace lets anyone bring the loopback interface up.
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	// The death signal follows the thread that forked.
	runtime.LockOSThread()
	if err := cmd.Run(); cmd.ProcessState == nil {
		log.Printf("these tests run only in user and network namespaces of their own; allow those, or unset %s: %v", ebsDriver, err)
		return 1
	}
	return cmd.ProcessState.ExitCode()
}

// withoutCloudSettings drops what could lead a program to the user's account, cluster or proxy.
func withoutCloudSettings(environ []string) []string {
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		family, _, found := strings.Cut(name, "_")
		return found && slices.Contains([]string{"AWS", "BOTO", "MOTO", "KUBERNETES"}, family) && name != motoServerVariable ||
			strings.HasSuffix(name, "_PROXY")
	})
}

// raiseLoopback refuses a namespace that has a way out, as when isolatedVariable was set by hand.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 {
			return fmt.Errorf("interface %s is up, so the namespace is not new; unset %s", found.Name, isolatedVariable)
		}
	}
	return process.RaiseLoopback()
}

func TestTheUsersCloudSettingsAreDropped(t *testing.T) {
	kept := []string{"PATH=/bin", "GOPROXY=off", awsCLIVariable + "=/opt/aws", motoServerVariable + "=/opt/moto_server"}
	dropped := []string{"AWS_PROFILE=production", "BOTO_CONFIG=/etc/boto", "MOTO_PORT=1", "KUBERNETES_SERVICE_HOST=cluster", "https_proxy=proxy"}
	if got := withoutCloudSettings(slices.Concat(dropped, kept)); !slices.Equal(got, kept) {
		t.Errorf("got %q, want %q", got, kept)
	}
}
