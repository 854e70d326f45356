package main

import (
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/process"
)

// clockTick is the step in which Linux reports the CPU time of a running process.
const clockTick = 10 * time.Millisecond

const mebibyte = 1 << 20

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (b bench) cpu(pid int) time.Duration {
	proc, err := procfs.NewProc(pid)
	b.must(err)
	stat, err := proc.Stat()
	b.must(err)
	return time.Duration(stat.UTime+stat.STime) * clockTick
}

// spent is the CPU time of a process that has ended.
func spent(state *os.ProcessState) time.Duration { return state.UserTime() + state.SystemTime() }

func (b bench) peakMiB(p *process.Process) float64 {
	peak, err := p.PeakMiB()
	b.must(err)
	return peak
}

// meter notes the CPU time of each process. Its result records what they have used since, for each of n claims.
func (r *run) meter() (record func(label string, n int)) {
	processes := []struct {
		name   string
		pid    int
		before time.Duration
	}{
		{name: "API server", pid: r.Cluster.Process(controlplane.APIServer).PID()},
		{name: "etcd", pid: r.Cluster.Process(controlplane.Etcd).PID()},
		{name: "controller manager", pid: r.Cluster.Process(controlplane.ControllerManager).PID()},
		{name: "sidecar", pid: r.sidecar.PID()},
		{name: "load generator", pid: os.Getpid()},
	}
	for i, p := range processes {
		processes[i].before = r.cpu(p.pid)
	}
	return func(label string, n int) {
		for _, p := range processes {
			r.record(milliseconds(r.cpu(p.pid)-p.before)/float64(n), "%s: CPU per claim, %s, ms", label, p.name)
		}
	}
}
