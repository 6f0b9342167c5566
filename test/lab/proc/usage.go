package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Usage is the kernel's account of a running process.
type Usage struct {
	CPU time.Duration // user and system
	// Resident and PeakResident are in bytes.
	Resident, PeakResident int64
}

// Usage reads the account of a process that has not exited.
func (p *Process) Usage() (Usage, error) {
	pid := p.cmd.Process.Pid
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, fmt.Errorf("%w: %w", p.failure("is not running"), err)
	}
	cpu, err := cpuTime(pid)
	return Usage{CPU: cpu, Resident: bytesOf(status, "VmRSS:"), PeakResident: bytesOf(status, "VmHWM:")}, err
}

func bytesOf(status []byte, field string) int64 {
	_, rest, _ := strings.Cut(string(status), field)
	number, _, _ := strings.Cut(rest, "kB")
	kib, _ := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	return kib << 10
}
