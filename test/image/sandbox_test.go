package image_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/volume-ledger/volume-ledger/test/process"
)

// The main thread cannot end, so it must never become a sandbox.
func init() { runtime.LockOSThread() }

// sandbox is a thread with mount, network and host name namespaces of its own.
// What it mounts, listens on or starts is in them, and the rest of the test is not.
type sandbox struct {
	jobs   chan func()
	closed chan struct{}
}

func newSandbox(hostname string) (*sandbox, error) {
	s := &sandbox{jobs: make(chan func()), closed: make(chan struct{})}
	go func() {
		// Never unlocked, so that the thread ends with this goroutine and runs no other.
		runtime.LockOSThread()
		for {
			select {
			case job := <-s.jobs:
				job()
			case <-s.closed:
				return
			}
		}
	}()
	if err := s.do(func() error { return isolate(hostname) }); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sandbox) do(job func() error) error {
	result := make(chan error, 1)
	select {
	case s.jobs <- func() { result <- job() }:
		return <-result
	case <-s.closed:
		return errors.New("the sandbox is closed")
	}
}

func (s *sandbox) close() { close(s.closed) }

func isolate(hostname string) error {
	if err := syscall.Unshare(syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS); err != nil {
		return fmt.Errorf("unshare: %w", err)
	}
	// Otherwise later mounts could spread to the machine's namespace.
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	return errors.Join(syscall.Sethostname([]byte(hostname)), process.RaiseLoopback(), dropPrivileges())
}

// dropPrivileges leaves the thread's own, but no program that it starts gets a capability, even as root.
func dropPrivileges() error {
	const setNoNewPrivileges = 38
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, setNoNewPrivileges, 1, 0, 0, 0, 0); errno != 0 {
		return fmt.Errorf("forbid new privileges: %w", errno)
	}
	for capability := uintptr(0); ; capability++ {
		switch _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, capability, 0); errno {
		case 0:
		case syscall.EINVAL: // The kernel has no more.
			return nil
		default:
			return fmt.Errorf("drop capability %d: %w", capability, errno)
		}
	}
}

// mountRoot makes root read-only within the sandbox, and mounts the machine's folders, read-only too, at their paths in it.
func (s *sandbox) mountRoot(root string, folders map[string]string) error {
	return s.do(func() error {
		// The thread has had a umask of its own since it left the mount namespace.
		syscall.Umask(0o022)
		for path := range folders {
			if err := os.MkdirAll(filepath.Join(root, path), 0o755); err != nil {
				return err
			}
		}
		err := bindReadOnly(root, root)
		for path, source := range folders {
			err = errors.Join(err, bindReadOnly(source, filepath.Join(root, path)))
		}
		return err
	})
}

func bindReadOnly(source, target string) error {
	// The kernel ignores MS_RDONLY when it first binds.
	for _, flags := range []uintptr{syscall.MS_BIND, syscall.MS_BIND | syscall.MS_REMOUNT | syscall.MS_RDONLY} {
		if err := syscall.Mount(source, target, "", flags, ""); err != nil {
			return fmt.Errorf("mount %s on %s: %w", source, target, err)
		}
	}
	return nil
}

// checkConfined fails unless a process has the user, no capability and a root that cannot be written.
func checkConfined(pid int, user syscall.Credential) error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return err
	}
	for _, line := range []string{fmt.Sprintf("Uid:\t%d\t", user.Uid), fmt.Sprintf("Gid:\t%d\t", user.Gid), "CapEff:\t0000000000000000\n"} {
		if !strings.Contains(string(status), line) {
			return fmt.Errorf("the process's status lacks %q:\n%s", line, status)
		}
	}
	if err := os.Mkdir(fmt.Sprintf("/proc/%d/root/tmp", pid), 0o700); !errors.Is(err, syscall.EROFS) {
		return errors.Join(errors.New("the process's root is writable, or has a /tmp"), err)
	}
	return nil
}
