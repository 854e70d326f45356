package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	reportLines     = 40
	reportLineBytes = 1500
)

// Report describes the world's objects, events and logs. A failed test prints it.
func (w *World) Report() string {
	var out strings.Builder
	section := func(title string, lines []string, err error) {
		fmt.Fprintf(&out, "\n--- %s\n", title)
		if err != nil {
			fmt.Fprintln(&out, "unreadable:", err)
		}
		for _, line := range lines[max(0, len(lines)-reportLines):] {
			fmt.Fprintf(&out, "%.*s\n", reportLineBytes, line)
		}
	}

	var claims corev1.PersistentVolumeClaimList
	err := w.Cluster.Client.List(w.context(), &claims, client.InNamespace(w.Namespace))
	section("claims", describe(claims.Items, func(c corev1.PersistentVolumeClaim) string {
		return fmt.Sprintf("%s uid=%s %s terminating=%t finalizers=%v", c.Name, c.UID, c.Status.Phase, c.DeletionTimestamp != nil, c.Finalizers)
	}), err)

	volumes, err := w.volumes()
	section("PVs", describe(volumes, func(pv corev1.PersistentVolume) string {
		return fmt.Sprintf("%s %s %s terminating=%t finalizers=%v", pv.Name, pv.Status.Phase, pv.Spec.PersistentVolumeReclaimPolicy, pv.DeletionTimestamp != nil, pv.Finalizers)
	}), err)

	intents, err := w.intents()
	section("intents", describe(intents, func(intent Intent) string {
		status, _ := json.Marshal(intent.Status) // API types always encode.
		spec, _ := json.Marshal(intent.Spec)
		return fmt.Sprintf("%s status=%s spec=%s", intent.Name, status, spec)
	}), err)

	events, err := w.allEvents(volumes, intents)
	section("events", describe(events, func(e corev1.Event) string {
		return fmt.Sprintf("%s %s/%s %s x%d: %s", e.LastTimestamp.Format("15:04:05"), e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Count, e.Message)
	}), err)

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range w.drivers {
		stored, err := d.Driver.Volumes()
		section("backend volumes", describe(stored, func(v sampledriver.Volume) string { return v.ID + " " + v.Name }), err)
		log, err := os.ReadFile(d.LogFile())
		section("driver log", slices.Collect(strings.Lines(string(log))), err)
		calls, err := d.History()
		section("driver calls", describe(calls, func(c sampledriver.Call) string {
			return fmt.Sprintf("%s %s %s ended=%t %s %s", c.Start.Time.Format("15:04:05.000"), c.Method, c.Name, c.Ended(), c.Code, c.Message)
		}), err)
	}
	for _, p := range w.processes {
		state := "running"
		if ended := p.State(); ended != nil {
			state = ended.String()
		}
		section(fmt.Sprintf("%s, process %d, %s", p.Name(), p.PID(), state), strings.Split(p.Tail(reportLines), "\n"), nil)
	}
	return out.String()
}

// allEvents are those in the world's namespace, and those about its cluster-scoped objects.
func (w *World) allEvents(volumes []corev1.PersistentVolume, intents []Intent) ([]corev1.Event, error) {
	names := map[string]bool{}
	for _, pv := range volumes {
		names[pv.Name] = true
	}
	for _, intent := range intents {
		names[intent.Name] = true
	}
	var list corev1.EventList
	err := w.Cluster.Client.List(w.context(), &list)
	events := slices.DeleteFunc(list.Items, func(e corev1.Event) bool { return e.Namespace != w.Namespace && !names[e.InvolvedObject.Name] })
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events, err
}

func describe[Object any](objects []Object, line func(Object) string) []string {
	var lines []string
	for _, object := range objects {
		lines = append(lines, line(object))
	}
	return lines
}
